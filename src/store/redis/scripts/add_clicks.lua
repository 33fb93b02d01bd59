#!lua
-- KEYS: the writer's marker, then the links.
-- ARGV: the batch's number, the marker's life in seconds, then an id and a count for each link.
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then
  return
end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])

-- pcall, so that one damaged link does not cost the others their clicks.
for index = 2, #KEYS do
  local link = KEYS[index]
  local id = redis.pcall('HGET', link, 'id')
  if not id and redis.call('EXISTS', link) == 1 then
    id = '0' -- written by ufus
  end
  if id == ARGV[2 * index - 1] then
    redis.pcall('HINCRBY', link, 'clicks', ARGV[2 * index])
  end
end
