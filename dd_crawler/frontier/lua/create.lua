-- Makes the partition's state unless it is there. This script alone needs no crawl.
-- An older format is raised, which is all that it needs, so that older workers keep out.
-- ARGV: format, id, partitions. Result: format, id, partitions and start time as they stand.
if redis.call('EXISTS', KEYS[1]) == 0 then
  local started = redis.call('TIME')[1]
  redis.call('HSET', KEYS[1], 'format', ARGV[1], 'id', ARGV[2], 'partitions', ARGV[3], 'started', started)
elseif tonumber(redis.call('HGET', KEYS[1], 'format')) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'format', ARGV[1])
end
return redis.call('HMGET', KEYS[1], 'format', 'id', 'partitions', 'started')
