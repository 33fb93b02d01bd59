#!lua
-- Points a URL at a code, unless it points at an unexpected code. Returns the code that it points at afterwards.
-- KEYS: the URL's key in the URL index. ARGV: the new code, and optionally the code that it may replace.
local new_code = ARGV[1]
local replaceable_code = ARGV[2]
local stored_code = redis.call('GET', KEYS[1])
if stored_code and stored_code ~= replaceable_code then
  return stored_code
end
redis.call('SET', KEYS[1], new_code)
return new_code
