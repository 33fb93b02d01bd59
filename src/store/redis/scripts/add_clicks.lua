#!lua
-- Adds a batch of clicks to the links' totals, unless the batch was added before.
-- KEYS: the key with the number of the writer's last batch, and then the links.
-- ARGV: the batch's number, and for how many seconds to remember it. Then, for each link: its id, its
-- clicks by people, its clicks by bots, and the time of its last click (0 for none).

-- Lua reads a local faster than a global.
local call = redis.call
local try_call = redis.pcall
local tonumber = tonumber
local format = string.format

local last_batch = call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2], 'GET')
if last_batch and tonumber(last_batch) >= tonumber(ARGV[1]) then
  call('SET', KEYS[1], last_batch, 'KEEPTTL')
  return
end

-- With try_call, a key of the wrong type does not fail the other links. Calls to Redis take most of the
-- script's time, so each link makes as few as it can.
for index = 2, #KEYS do
  local link = KEYS[index]
  local id, people, bots, last_clicked_at = unpack(ARGV, 4 * index - 5, 4 * index - 2)
  local stored = try_call('HMGET', link, 'id', 'clicks', 'last_clicked_at')
  -- A link that ufus wrote has no id field, and counts as id 0.
  if stored[1] == id or (id == '0' and stored[1] == false and call('EXISTS', link) == 1) then
    local total = format('%d', (tonumber(stored[2]) or 0) + people)
    if tonumber(last_clicked_at) > (tonumber(stored[3]) or 0) then
      call('HSET', link, 'clicks', total, 'last_clicked_at', last_clicked_at)
    else
      call('HSET', link, 'clicks', total)
    end
    if bots ~= '0' then
      try_call('HINCRBY', link, 'bot_clicks', bots)
    end
  end
end
