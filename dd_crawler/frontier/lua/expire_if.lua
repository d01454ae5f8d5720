-- Gives KEYS[1] a new lifetime if it has a certain value. ARGV: the value; milliseconds, or 0 to
-- delete it. Result: 1 if it had the value.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
