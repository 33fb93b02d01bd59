-- A wrk script. Arguments: `visit HOST FILE` requests the file's paths at random, and
-- `create PREFIX` shortens a new URL each time. It ends by printing one line of JSON.

local BROWSER = {
  ['User-Agent'] = 'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 '
    .. '(KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36',
  ['Accept'] = 'text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8',
  ['Accept-Encoding'] = 'gzip, deflate, br, zstd',
  ['Accept-Language'] = 'en-US,en;q=0.9',
  ['Referer'] = 'https://news.example/article',
  ['Sec-Fetch-Dest'] = 'document',
  ['Sec-Fetch-Mode'] = 'navigate',
  ['Sec-Fetch-Site'] = 'cross-site',
  ['Upgrade-Insecure-Requests'] = '1',
}
local API_CLIENT = { ['Host'] = 'api.sho.example', ['Content-Type'] = 'application/json' }

local next_request, only_thread

function setup(thread)
  only_thread = thread
end

function init(args)
  sent = -1 -- wrk asks for one request that it never sends
  if args[1] == 'create' then
    next_request = function()
      return wrk.format('POST', '/v1/shorten', API_CLIENT, ('{"long_url":"%s%d"}'):format(args[2], sent))
    end
  else
    local requests = {}
    BROWSER['Host'] = args[2]
    for path in io.lines(args[3]) do
      requests[#requests + 1] = wrk.format('GET', path, BROWSER)
    end
    next_request = function()
      return requests[math.random(#requests)]
    end
  end
end

function request()
  sent = sent + 1
  return next_request()
end

function done(summary, latency)
  local errors = summary.errors
  print(('{"sent":%d,"per_second":%f,"p99_ms":%f,"errors":%d}'):format(
    only_thread:get('sent'),
    summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout
  ))
end
