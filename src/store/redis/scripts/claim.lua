#!lua
-- KEYS: the link. ARGV: its id, then its fields and values.
if redis.call('EXISTS', KEYS[1]) == 1 then
  -- A resent claim meets its own write.
  return redis.call('HGET', KEYS[1], 'id') == ARGV[1]
end
redis.call('HSET', KEYS[1], 'id', unpack(ARGV))
return true
