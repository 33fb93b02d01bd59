#!lua flags=allow-oom
-- Raises the data format, and never lowers it. It runs on a full Redis too, which can still serve its links.
-- KEYS: the format key. ARGV: the new format.
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then
  redis.call('SET', KEYS[1], ARGV[1])
end
