-- Reads the heads of some of the partition's FIFO lists, in a scan of the keys. It changes nothing.
-- args: cursor; keys, about how many to scan; most, the records to read of each list; budget, the
--   records after which no more lists are read. unread, keys left by the last call, to read instead.
-- Result: {the cursor to go on from, the lists' keys, the heads of as many as the budget allows}.
--include state
local cursor, keys = args.cursor, args.unread
if #keys == 0 then cursor, keys = unpack(call('SCAN', cursor, 'MATCH', prefix .. 'L*', 'COUNT', args.keys)) end
local heads, left, last = {}, args.budget, tostring(args.most - 1)
for i, key in ipairs(keys) do
  if left <= 0 then break end
  heads[i] = call('LRANGE', key, '0', last)
  left = left - #heads[i]
end
return cmsgpack.pack({cursor, keys, heads})
