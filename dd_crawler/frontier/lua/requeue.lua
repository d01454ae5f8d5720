-- Queues shelved URLs again, and gives their sites a fresh start.
-- args: shelf; most; keep_items, so that a page with an item is fetched only for its links.
-- Result: {taken from the shelf, queued}.
--include state seen sites queue
local shelved = call('LPOP', prefix .. 'shelf:' .. args.shelf, args.most) or {}
local queued = 0
for _, packed in ipairs(shelved) do
  local entry = cmsgpack.unpack(packed)
  local site = site_named(entry[1])
  if site.dead_until > 0 then
    site.dead_until, site.failures, site.refusals, site.strikes = 0, 0, 0, 0
  end
  queued = queued + revive(entry, args.keep_items)
end
return reply({#shelved, queued})
