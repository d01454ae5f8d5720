-- Counts as missing the failed and too deep URLs that a version without such counts has stored.
-- args: list, a key's suffix; skip and most, which of its entries. Result: how many it looked at.
--include state seen sites queue
local entries = call('LRANGE', prefix .. args.list, args.skip, args.skip + args.most - 1)
for _, packed in ipairs(entries) do
  local fingerprint = fingerprint_of(cmsgpack.unpack(packed)[3])
  local depth, status, has_item, reason = look_up(fingerprint)
  if depth and status ~= WAITING and not reason and (status == TOO_DEEP or args.list == 'shelf:failed') then
    mark(fingerprint, depth, status, has_item, status == TOO_DEEP and 'too_deep' or 'failed/earlier_version')
  end
end
return reply(#entries)
