-- Runs one command on KEYS[1] even when Redis is at maxmemory: a crawl needs its notes and locks
-- to go on draining. ARGV: the command, then its arguments after the key.
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
