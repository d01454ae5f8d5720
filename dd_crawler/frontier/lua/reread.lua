-- Queues pages again, for their links only, if another partition has lost those. See frontier/audit.py.
-- args: worker, who added the links; other, that partition; kept, the last serial that it has whole;
--   skip and most, which of the audited pages to look at, from the latest back.
-- Result: {looked at, queued}.
--include state seen sites queue
local pages, queued = call('LRANGE', prefix .. 'audited', -args.skip - args.most, -args.skip - 1), 0
for _, packed in ipairs(pages) do
  local entry, worker, serials = unpack(cmsgpack.unpack(packed))
  if worker == args.worker and (serials[args.other] or 0) > args.kept then queued = queued + queue_again(entry, true) end
end
if queued > 0 then state.epoch = state.epoch + 1 end -- workers may remember the lost links as queued
return reply({#pages, queued})
