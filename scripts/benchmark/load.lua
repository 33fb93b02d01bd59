-- A wrk script. Arguments: `visit HOST FILE` requests the file's paths at random, as 250 visitors;
-- `refer HOST PATH PREFIX` comes from a new site each time; and `create PREFIX [KEY]` makes a link to
-- a new URL each time. It ends by printing one line of JSON.

local VISITORS = 250
local BLINK = 'Mozilla/5.0 (%s) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%%d.0.0.0 %s'
local WEBKIT = 'Mozilla/5.0 (%s) AppleWebKit/605.1.15 (KHTML, like Gecko) %s'
local WINDOWS, MAC = 'Windows NT 10.0; Win64; x64', 'Macintosh; Intel Mac OS X 10_15_7'
local IPHONE = 'iPhone; CPU iPhone OS 18_1 like Mac OS X'
-- Each takes a version.
local AGENTS = {
  BLINK:format(WINDOWS, 'Safari/537.36'),
  BLINK:format(WINDOWS, 'Safari/537.36 Edg/131.0.0.0'),
  BLINK:format(MAC, 'Safari/537.36'),
  BLINK:format('Linux; Android 10; K', 'Mobile Safari/537.36'),
  BLINK:format('Linux; Android 10; K', 'Safari/537.36'),
  WEBKIT:format(IPHONE, 'Version/18.1 Mobile/15E%d Safari/604.1'),
  WEBKIT:format(IPHONE, 'CriOS/%d.0.6778.73 Mobile/15E148 Safari/604.1'),
  WEBKIT:format(IPHONE, 'Mobile/15E148 Instagram %d.0.0.33.89'),
  'Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:133.0) Gecko/20100101 Firefox/%d.0',
  'Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/%d.0',
}
local COUNTRIES = { 'US', 'DE', 'GB', 'IN', 'BR', 'FR', 'JP', 'CH', 'CA', 'NG', 'AU' }
local REFERRERS = {
  'https://www.google.com/', 'https://t.co/', 'https://www.linkedin.com/', 'https://l.instagram.com/',
  'https://news.example/article', 'android-app://com.google.android.gm/', false,
}

local BROWSER = {
  ['Accept'] = 'text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8',
  ['Accept-Encoding'] = 'gzip, deflate, br, zstd',
  ['Accept-Language'] = 'en-US,en;q=0.9',
  ['Sec-Fetch-Dest'] = 'document',
  ['Sec-Fetch-Mode'] = 'navigate',
  ['Sec-Fetch-Site'] = 'cross-site',
  ['Upgrade-Insecure-Requests'] = '1',
}
local API_CLIENT = { ['Host'] = 'api.sho.example', ['Content-Type'] = 'application/json' }

local next_request, only_thread

-- All of a visitor's request that follows the path.
local function request_end(host, visitor, referrer)
  BROWSER['Host'] = host
  BROWSER['User-Agent'] = AGENTS[visitor % #AGENTS + 1]:format(110 + math.floor(visitor / #AGENTS))
  BROWSER['X-Forwarded-For'] = '203.0.113.' .. visitor
  BROWSER['CF-IPCountry'] = COUNTRIES[visitor % #COUNTRIES + 1]
  BROWSER['Referer'] = referrer or nil
  return wrk.format('GET', '/', BROWSER):sub(#'GET /' + 1)
end

function setup(thread)
  only_thread = thread
end

function init(args)
  sent = -1 -- wrk asks for one request that it never sends
  if args[1] == 'create' then
    local path, field = args[3] and '/v1/links' or '/v1/shorten', args[3] and 'url' or 'long_url'
    API_CLIENT['Authorization'] = args[3] and 'Bearer ' .. args[3]
    next_request = function()
      return wrk.format('POST', path, API_CLIENT, ('{"%s":"%s%d"}'):format(field, args[2], sent))
    end
  elseif args[1] == 'refer' then
    local before, after = request_end(args[2], 1, 'https://SITE.example/'):match('^(.*)SITE(.*)$')
    next_request = function()
      return 'GET ' .. args[3] .. before .. args[4] .. sent .. after
    end
  else
    local starts, ends = {}, {}
    for path in io.lines(args[3]) do
      starts[#starts + 1] = 'GET ' .. path
    end
    for visitor = 1, VISITORS do
      ends[visitor] = request_end(args[2], visitor, REFERRERS[visitor % #REFERRERS + 1])
    end
    next_request = function()
      return starts[math.random(#starts)] .. ends[math.random(VISITORS)]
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
