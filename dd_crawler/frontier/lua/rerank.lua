-- Gives queued URLs new priorities. One that has left the queue meanwhile is passed over.
-- args: handles, from review.lua; priorities; penalty, by which a possible trap stays set back.
--include state seen sites ranked
local updates = {} -- by chunk, the arguments of one ZADD
for i, handle in ipairs(args.handles) do
  local chunk, member = split_handle(handle)
  local entry = not chunk and lone_entry(handle)
  if chunk then
    local update = updates[chunk] or {}
    updates[chunk] = update
    update[#update + 1] = args.priorities[i] - (string.byte(member, 9) >= CHUNK_SIZE and args.penalty or 0)
    update[#update + 1] = member
  elseif entry then
    entry[2] = args.priorities[i] - (family_of(entry[3]) and args.penalty or 0)
    put_alone(entry)
    site_named(entry[1])
  end
end
for chunk, update in pairs(updates) do
  if call('ZADD', prefix .. 'P' .. chunk, 'XX', 'CH', unpack(update)) > 0 then
    update_queue(chunk)
    site_named(select(2, split_chunk(chunk)))
  end
end
return reply(true)
