-- Discards banned URLs from the queues.
-- args: verdicts, whether each of some fingerprints is banned; fifos, each {site, priority}.
--   Records with a verdict are taken from the head of each FIFO list, and those that are not banned
--   go to its tail, so a list that is rotated all the way round keeps its order. Without fifos,
--   the fingerprints are those of ranked entries.
-- Result: how many were discarded.
--include state seen sites queue
local verdicts, discarded = args.verdicts, 0

local function drop(entry)
  local site = site_named(entry[1])
  site.queued, state.queued, discarded = site.queued - 1, state.queued - 1, discarded + 1
  discard(entry, 'banned')
end

local function purge_fifo(name, priority)
  local fifo = prefix .. 'L' .. priority .. ':' .. name
  while true do
    local record = call('LINDEX', fifo, 0)
    if not record then return call('ZREM', prefix .. 'queue:' .. name, 'L' .. priority) end
    local is_banned = verdicts[fingerprint_of(record)]
    if is_banned == nil then return end
    verdicts[fingerprint_of(record)] = nil
    if is_banned then
      drop({name, priority, call('LPOP', fifo)})
    else
      call('LMOVE', fifo, fifo, 'LEFT', 'RIGHT')
    end
  end
end

local function purge_ranked(fingerprint)
  local packed = call('HGET', prefix .. 'ranked', fingerprint)
  if not packed then return end
  local entry = cmsgpack.unpack(packed)
  call('HDEL', prefix .. 'ranked', fingerprint)
  call('ZREM', prefix .. 'queue:' .. entry[1], 'R' .. fingerprint)
  drop(entry)
end

if args.fifos then
  for _, fifo in ipairs(args.fifos) do purge_fifo(fifo[1], fifo[2]) end
else
  for fingerprint in pairs(verdicts) do purge_ranked(fingerprint) end
end
return reply(discarded)
