-- Narrows the crawl to some sites, a step at a time, or widens it again.
-- args: sites, and are_kept, whether to keep them; or, once all to keep are named, cursor and most,
--   the URLs to discard; or widen.
-- Result: with a cursor, the one to go on from, or false at the end.
--include state seen sites queue
if args.sites then
  for _, name in ipairs(args.sites) do site_named(name).kept = args.are_kept or nil end
  return reply(false)
elseif args.widen then
  state.restricted, state.epoch = 0, state.epoch + 1 -- links that workers remember as refused are wanted
  return reply(false)
end
state.restricted = 1
local scan, left = call('ZSCAN', prefix .. 'active', args.cursor, 'COUNT', 50), args.most
for i = 1, #scan[2], 2 do
  if not site_named(scan[2][i]).kept then left = left - purge(scan[2][i], 'irrelevant_site', left) end
  if left == 0 then return reply(args.cursor) end
end
return reply(scan[1] ~= '0' and scan[1])
