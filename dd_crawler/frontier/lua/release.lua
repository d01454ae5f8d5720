-- Queues the entries at the head of a held list, or holds them again if their site is still closed.
-- args: list; part, `held` or `blocks`; length and digest, of that part's head; entries, which are in it;
--   memory_used; sites, a map of the only ones whose entries are queued.
-- Result: how many were queued, or false if Redis is short of memory.
--include state seen sites queue memory held
if pressure >= MEMORY_SHORT then return reply(false) end
if not take_head(prefix .. args.part .. ':' .. args.list) then return reply(0) end
if call('EXISTS', prefix .. 'held:' .. args.list, prefix .. 'blocks:' .. args.list) == 0 then
  call('SREM', prefix .. 'held', args.list)
end
local held_for, queued = string.match(args.list, '^urls (.*)'), 0
for _, entry in ipairs(args.entries) do
  local fingerprint = fingerprint_of(entry[3])
  call('SREM', prefix .. 'listed', args.list .. fingerprint)
  local depth, _, has_item, reason = look_up(fingerprint)
  local refusal = why_closed(site_named(entry[1])) or (not has_item and is_trap(entry[1], entry[3]) and 'trap')
  if held_for and reason ~= string.sub(held_for, 1, LONGEST_REASON) then
    -- It was found again since, and is no longer held for this reason.
  elseif args.sites and not args.sites[entry[1]] then
    list_as_held(args.list, entry)
  elseif not refusal then
    queued = queued + queue_again(entry, true)
  else
    list_as_held(held_for and 'urls ' .. refusal or args.list, entry)
    if held_for then mark(fingerprint, depth, has_item and SUCCESS or SKIPPED, has_item, refusal) end
  end
end
if queued > 0 then state.epoch = state.epoch + 1 end -- links that workers remember as refused are wanted
return reply(queued)
