#!lua
-- KEYS: a collection's values and its order. ARGV: for each swap a key, the expected value and
-- the wanted one. An empty value is no record.
local outcomes = {}
for index = 1, #ARGV, 3 do
  local key, expected, wanted = ARGV[index], ARGV[index + 1], ARGV[index + 2]
  local current = redis.call('HGET', KEYS[1], key) or ''
  if current == expected and wanted == '' then
    redis.call('HDEL', KEYS[1], key)
    redis.call('ZREM', KEYS[2], key)
  elseif current == expected then
    redis.call('HSET', KEYS[1], key, wanted)
    if current == '' then
      redis.call('ZADD', KEYS[2], 0, key)
    end
  end
  outcomes[#outcomes + 1] = (current == expected or current == wanted) and 1 or 0
end
return outcomes
