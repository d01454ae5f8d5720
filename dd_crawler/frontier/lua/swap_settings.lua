-- Replaces the crawl's settings, unless they have changed since they were read.
-- ARGV: the settings as they were read, and the new ones. Result: 1 if the new ones stand.
if redis.call('EXISTS', KEYS[1]) == 0 then
  return redis.error_reply('CRAWLGONE')
end
local stored = redis.call('HGET', KEYS[1], 'settings') or '{}'
if stored ~= ARGV[1] and stored ~= ARGV[2] then
  return 0
end
redis.call('HSET', KEYS[1], 'settings', ARGV[2])
return 1
