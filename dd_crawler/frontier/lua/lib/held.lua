-- Takes the first args.length elements off a list, if they are still those that the caller read:
-- args.digest is the SHA-1 of them, joined.
local function take_head(key)
  if redis.sha1hex(table.concat(call('LRANGE', key, 0, args.length - 1))) ~= args.digest then return false end
  call('LTRIM', key, args.length, -1)
  return true
end
