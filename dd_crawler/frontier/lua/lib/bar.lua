-- The bar: the priority that a link needs to be claimed now. While the best sites rest, spare
-- capacity would otherwise go on poor pages. The bar follows what was claimed in the last moments,
-- so a site that is slow, paused or dead soon stops holding it up.
local MARGIN = 1.5 -- temperatures below the best
local TRICKLE, MOST_TRICKLE = 0.05, 3 -- claims below the bar that each one above it earns
local BAR_FIELDS = {'bar_window', 'bar_now', 'bar_before', 'bar_trickle'}

-- `best` is the best ready site's priority. Gives a function that says whether a priority may be
-- claimed, and one to call at the end.
local function open_bar(best)
  local is_off = rules.good_priority == 0 or call('EXISTS', RANKED, CHUNKS) == 0
  if is_off or not best then return function() return true end, function() end end
  local window = math.floor(now / math.max(1000, rules.delay * 2))
  local stored = call('HMGET', KEYS[1], unpack(BAR_FIELDS))
  local age, trickle = window - (tonumber(stored[1]) or 0), tonumber(stored[4]) or 0
  local highest, before = 0, 0
  local is_better_coming = state.leased > 0 or call('EXISTS', prefix .. 'resting') == 1
  if is_better_coming and age == 0 then highest, before = tonumber(stored[2]), tonumber(stored[3]) end
  if is_better_coming and age == 1 then before = tonumber(stored[2]) end
  local bar = math.min(rules.good_priority, math.max(best, highest, before) - MARGIN * rules.temperature)
  -- One site alone has nothing to wait for that its own queue does not put first.
  if call('ZCARD', prefix .. 'active') == 1 then bar = -math.huge end

  local function admits(priority)
    if priority >= bar then
      highest, trickle = math.max(highest, priority), math.min(MOST_TRICKLE, trickle + TRICKLE)
      return true
    end
    if trickle < 1 then return false end
    trickle = trickle - 1
    return true
  end
  return admits, function()
    local f = BAR_FIELDS
    call('HSET', KEYS[1], f[1], window, f[2], highest, f[3], before, f[4], trickle)
  end
end
