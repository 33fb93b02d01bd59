#!lua
-- KEYS: the writer's marker, then the links.
-- ARGV: the batch's number and the marker's life in seconds. Then for each link its id, its
-- clicks by people and by bots, and the time of the last (0 for none).
local call, try, tonumber, format = redis.call, redis.pcall, tonumber, string.format

local applied = call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2], 'GET')
if applied and tonumber(applied) >= tonumber(ARGV[1]) then
  call('SET', KEYS[1], applied, 'KEEPTTL')
  return
end

-- A link of the wrong type fails its own calls only. A call costs more than all the rest, so there are few.
for index = 2, #KEYS do
  local link = KEYS[index]
  local id, people, bots, last = unpack(ARGV, 4 * index - 5, 4 * index - 2)
  local stored = try('HMGET', link, 'id', 'clicks', 'last_clicked_at')
  if stored[1] == id or id == '0' and stored[1] == false and call('EXISTS', link) == 1 then -- ufus wrote no id
    local total = format('%d', (tonumber(stored[2]) or 0) + people)
    if tonumber(last) > (tonumber(stored[3]) or 0) then
      call('HSET', link, 'clicks', total, 'last_clicked_at', last)
    else
      call('HSET', link, 'clicks', total)
    end
    if bots ~= '0' then
      try('HINCRBY', link, 'bot_clicks', bots)
    end
  end
end
