-- Wraps a script, here the function `script`, so that a call whose reply was lost can be repeated:
-- the repeat changes nothing and gets the first reply. The last key is the caller's receipt, which
-- has its latest call's serial and reply. The last argument is this call's serial.
local KEPT_SECONDS = 24 * 3600 -- longer than a caller waits for Redis
local receipt, serial = KEYS[#KEYS], tonumber(table.remove(ARGV))
if (tonumber(redis.call('HGET', receipt, 'serial')) or 0) >= serial then
  return cmsgpack.unpack(redis.call('HGET', receipt, 'reply'))[1]
end
local reply = script()
if type(reply) ~= 'table' or not reply.err then
  redis.call('HSET', receipt, 'serial', serial, 'reply', cmsgpack.pack({reply}))
  redis.call('EXPIRE', receipt, KEPT_SECONDS)
end
return reply
