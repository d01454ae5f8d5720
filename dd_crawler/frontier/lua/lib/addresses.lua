-- The limits of a server address, which many sites may share: requests at once, and a second.
--
-- A site remembers the address of its latest request, and each of its permits takes a slot there,
-- with a time at which to send. worker/permits.py says how addresses are named.
local BOOKED_AHEAD = 100 -- a request that waits for its time takes up room in its worker
local WAIT_PER_SITE = 20
local MOST_TRIED = 20 -- waiting sites, some of which wait no more, for one freed slot
local ADDRESSES = prefix .. 'addresses'

-- `flight` is the slots taken, `next` the next time to send, and no claim comes before `hold`.
local addresses = memo(function(name)
  local packed = call('HGET', ADDRESSES, name)
  return packed and cmsgpack.unpack(packed) or {flight = 0, next = 0, hold = 0}
end)
local places_of = memo(function(worker) return hash_named('places:' .. worker) end) -- by token, its address

-- Like sites, the addresses that a script has loaded are saved as it replies.
local reply_with_sites = reply
local function reply(result)
  for name, address in pairs(addresses) do
    if address.flight <= 0 and address.next <= now then
      call('HDEL', ADDRESSES, name)
    else
      call('HSET', ADDRESSES, name, cmsgpack.pack(address))
    end
  end
  return reply_with_sites(result)
end

local function has_slot(address)
  return address.flight < rules.address_concurrency and address.next <= now + BOOKED_AHEAD
end

-- Gives the time until the request may be sent, or nil if the address has no free slot.
local function take_slot(name, token)
  local address = addresses[name]
  if not has_slot(address) then return end
  local leaves = max(now, address.next)
  address.flight, address.next, address.hold = address.flight + 1, leaves + rules.address_gap, 0
  set_field(places_of[args.worker], token, name)
  return leaves - now
end

local none_waiting = {} -- by address, as found in this call

-- Frees the permit's slot, if it has one, and lets the best of the waiting sites be claimed again.
local function free_slot(worker, token)
  local places = places_of[worker]
  local name = get_field(places, token)
  if not name then return end
  set_field(places, token, false)
  local address = addresses[name]
  address.flight = max(0, address.flight - 1)
  if none_waiting[name] then return end
  local calls = math.min(2, rules.address_concurrency - address.flight)
  for _ = 1, MOST_TRIED do
    if calls <= 0 then break end
    local waiting = call('ZPOPMAX', prefix .. 'waiting:' .. name)[1]
    none_waiting[name] = not waiting
    if not waiting then break end
    local site = site_named(waiting)
    if site.queued > 0 and site.hold > now then calls, site.hold = calls - 1, 0 end
  end
end

-- Whether a claim may take from the site. If not, it is put off, so that it does not crowd out
-- sites at other addresses. A freed slot wakes it; failing that, a timeout that grows with the
-- number of waiting sites.
local function passes_address(name, site)
  if not site.address then return true end
  local address = addresses[site.address]
  if has_slot(address) and (address.hold <= now or address.flight == 0) then return true end
  local waiting = prefix .. 'waiting:' .. site.address
  none_waiting[site.address] = nil
  call('ZADD', waiting, best_of(name), name)
  site.hold = math.ceil(now) + WAIT_PER_SITE * call('ZCARD', waiting)
  return false
end
