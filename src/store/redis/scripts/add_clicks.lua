#!lua
-- KEYS: the writer's marker, then the links.
-- ARGV: the batch's number and the marker's life in seconds. Then for each link its id, its
-- clicks by people and by bots, and the time of the last (0 for none).
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then
  return
end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])

-- pcall, so that one damaged link does not cost the others their clicks.
for index = 2, #KEYS do
  local link = KEYS[index]
  local id, people, bots, last = unpack(ARGV, 4 * index - 5, 4 * index - 2)
  local stored = redis.pcall('HMGET', link, 'id', 'last_clicked_at')
  local is_of_ufus = id == '0' and stored[1] == false and redis.call('EXISTS', link) == 1
  if stored[1] == id or is_of_ufus then
    redis.pcall('HINCRBY', link, 'clicks', people)
    if bots ~= '0' then
      redis.pcall('HINCRBY', link, 'bot_clicks', bots)
    end
    if tonumber(last) > (tonumber(stored[2]) or 0) then
      redis.call('HSET', link, 'last_clicked_at', last)
    end
  end
end
