#!lua flags=allow-oom
-- Removes a link, unless its key now belongs to a link with another id. It runs on a full Redis too.
-- KEYS: the link. ARGV: the link's id.
if redis.call('HGET', KEYS[1], 'id') == ARGV[1] then
  redis.call('DEL', KEYS[1])
end
