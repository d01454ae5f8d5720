-- Runs one command on KEYS[1]: only once, as scripts leave a receipt, and even at maxmemory, as a
-- crawl needs its key-value store and locks to go on draining. ARGV: the command, then its other arguments.
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
