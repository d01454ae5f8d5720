-- Reads some of the partition's entries with evidence, in a scan. It changes nothing.
-- args: cursor; most, about how many. Result: {the cursor to go on from, handles, records}.
--include state seen ranked
local cursor, handles, records = args.cursor, {}, {}
local function visit(handle, _, _, record)
  handles[#handles + 1], records[#records + 1] = handle, record
end
repeat
  cursor = scan_ranked(cursor, args.most - #handles, true, visit)
until cursor == '0' or #handles >= args.most
return cmsgpack.pack({cursor, handles, records})
