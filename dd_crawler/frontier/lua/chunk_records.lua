-- Reads some of the partition's chunks, in a scan. It changes nothing.
-- args: cursor, as for next_chunk; most, about how many entries.
-- Result: {the cursor to go on from or false, handles, records}.
--include state seen ranked
local cursor, handles, records = args.cursor, {}, {}
while #handles < args.most do
  local chunk, bodies
  cursor, chunk, bodies = next_chunk(cursor)
  if not cursor then break end
  local _, name = split_chunk(chunk)
  for _, member in ipairs(call('ZRANGE', prefix .. 'P' .. chunk, '0', '-1')) do
    local n = #handles + 1
    handles[n], records[n] = member .. chunk, record_in(bodies[index_of(member) + 1], name, member)
  end
end
return cmsgpack.pack({cursor, handles, records})
