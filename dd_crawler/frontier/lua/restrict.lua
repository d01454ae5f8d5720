-- Narrows the crawl to some sites, a step at a time.
-- args: kept, sites to keep; or, once all those are named, cursor and most, the URLs to discard.
-- Result: with a cursor, the one to go on from, or false at the end.
--include state seen sites queue
if args.kept then
  for _, name in ipairs(args.kept) do site_named(name).kept = true end
  return reply(false)
end
state.restricted = 1
local scan, left = call('ZSCAN', prefix .. 'active', args.cursor, 'COUNT', 50), args.most
for i = 1, #scan[2], 2 do
  if not site_named(scan[2][i]).kept then left = left - purge(scan[2][i], 'irrelevant_site', left) end
  if left == 0 then return reply(args.cursor) end
end
return reply(scan[1] ~= '0' and scan[1])
