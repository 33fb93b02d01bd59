#!lua
-- Counts one click if the link is below its click cap. Returns whether the click was counted.
-- KEYS: the link, and this call's receipt. ARGV: the link's id, its click cap, and the time.
if redis.call('EXISTS', KEYS[2]) == 1 then
  return true -- The call was sent again after a lost connection, and its click is already counted.
end
local stored = redis.call('HMGET', KEYS[1], 'id', 'clicks')
if stored[1] ~= ARGV[1] or tonumber(stored[2]) >= tonumber(ARGV[2]) then
  return false
end
redis.call('SET', KEYS[2], 1, 'EX', 60)
redis.call('HINCRBY', KEYS[1], 'clicks', 1)
redis.call('HSET', KEYS[1], 'last_clicked_at', ARGV[3])
return true
