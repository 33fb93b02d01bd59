#!lua flags=allow-oom
-- KEYS: the link. ARGV: its id.
if redis.call('HGET', KEYS[1], 'id') == ARGV[1] then
  redis.call('DEL', KEYS[1])
end
