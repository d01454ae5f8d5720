-- Makes the partition's state unless it is there. This script alone needs no crawl.
-- ARGV: format, id, partitions. Result: format, id, partitions and start time as they stand.
if redis.call('EXISTS', KEYS[1]) == 0 then
  local started = redis.call('TIME')[1]
  redis.call('HSET', KEYS[1], 'format', ARGV[1], 'id', ARGV[2], 'partitions', ARGV[3], 'started', started)
end
return redis.call('HMGET', KEYS[1], 'format', 'id', 'partitions', 'started')
