-- Gives queued URLs new priorities. One that has left the queue meanwhile is passed over.
-- args: fingerprints, joined; priorities; penalty, by which a possible trap stays set back.
--include state seen sites queue
for i, priority in ipairs(args.priorities) do
  local packed = call('HGET', prefix .. 'ranked', string.sub(args.fingerprints, i * 8 - 7, i * 8))
  if packed then
    local entry = cmsgpack.unpack(packed)
    entry[2] = priority - (family_of(entry[3]) and args.penalty or 0)
    rank(entry)
    site_named(entry[1])
  end
end
return reply(true)
