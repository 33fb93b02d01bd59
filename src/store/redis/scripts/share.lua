#!lua
-- KEYS: the index entry. ARGV: the new code, and the code that it may replace.
local current = redis.call('GET', KEYS[1])
if current and current ~= ARGV[2] then
  return current
end
redis.call('SET', KEYS[1], ARGV[1])
return ARGV[1]
