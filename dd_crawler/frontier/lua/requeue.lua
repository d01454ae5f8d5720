-- Queues the URLs on a requeue list again, and clears their sites' failures.
-- args: requeue_list; most; keep_items, so that a page with an item is fetched only for its links.
-- Result: {taken from the list, queued}.
--include state seen sites queue
local taken = call('LPOP', prefix .. 'shelf:' .. args.requeue_list, args.most) or {}
local queued = 0
for _, packed in ipairs(taken) do
  local entry = cmsgpack.unpack(packed)
  local site = site_named(entry[1])
  if site.dead_until > 0 then
    site.dead_until, site.failures, site.refusals, site.strikes = 0, 0, 0, 0
  end
  local fingerprint = fingerprint_of(entry[3])
  local is_recrawled = call('SREM', prefix .. 'listed', args.requeue_list .. fingerprint) == 1
  local is_mended = is_recrawled and args.requeue_list == 'failed' and select(2, look_up(fingerprint)) ~= STATUS.failed
  if not is_mended then queued = queued + queue_again(entry, args.keep_items) end
end
return reply({#taken, queued})
