-- A worker's heartbeat. Renews what it holds, frees what Redis holds in its name that it does
-- not know of, and frees what one lapsed worker held.
-- args: worker; held, its tokens of leases and permits; reaps; leaving; status (JSON); counts.
-- Result: whether there is more to free.
--include state hashes seen sites queue addresses permits history
local budget = 200

local function free(worker, held, lapsed)
  local permits, leases = prefix .. 'turns:' .. worker, prefix .. 'leases:' .. worker
  for _, token in ipairs(call('HKEYS', permits)) do
    if not held['T' .. token] then
      if budget == 0 then return false end
      budget = budget - 1
      local site = site_named(call('HGET', permits, token))
      start_permit(site, token, 0) -- its request may have left at any time
      end_permit(worker, token, site, 'unknown', 0)
    end
  end
  for _, token in ipairs(call('HKEYS', leases)) do
    if not held['L' .. token] then
      if budget == 0 then return false end
      budget = budget - 1
      local entry = cmsgpack.unpack(call('HGET', leases, token))
      table.remove(entry)
      call('HDEL', leases, token)
      local site = site_named(entry[1])
      site.leased, state.leased = site.leased - 1, state.leased - 1
      if lapsed then
        entry[3] = with_byte(entry[3], LAPSES, math.min(255, string.byte(entry[3], LAPSES) + 1))
        count('lapsed')
      end
      push(entry)
    end
  end
  return true
end

local function remove_worker(worker)
  call('ZREM', prefix .. 'workers', worker)
  call('SREM', prefix .. 'seeders', worker)
  call('HDEL', prefix .. 'adds', worker)
  call('HDEL', prefix .. 'status', worker)
end

local held = {}
for _, token in ipairs(args.held) do held[token] = true end
for name, amount in pairs(args.counts) do count(name, amount) end
sample_history(args.leaving)
call('ZADD', prefix .. 'workers', now + rules.lease_timeout, args.worker)
if args.status then call('HSET', prefix .. 'status', args.worker, args.status) end

local is_done = free(args.worker, held, false)
if is_done and args.leaving then remove_worker(args.worker) end
local lapsed = args.reaps and call('ZRANGE', prefix .. 'workers', 0, now, 'BYSCORE', 'LIMIT', 0, 1)[1]
if lapsed and free(lapsed, {}, true) then remove_worker(lapsed) end
return reply(not is_done or not not lapsed)
