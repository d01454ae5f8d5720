-- Ends leases. A result for a lease that the worker no longer holds changes nothing.
-- args: worker; results, each a map of token and, where they apply: outcome (without one the URL
--   is queued again), reason, retry_in, item, score, requeue_lists, unproductive, record (for the next recrawl),
--   missing (why its page is not in the output), left_out (by reason, links that are not kept),
--   relies_on (see frontier/audit.py).
-- Result: progress().
--include state hashes seen sites queue
local REFUND = 10 -- unproductive pages that one page with something new makes up for
local MOST_AUDITED = 10000
local UNKNOWN_PARENT = string.rep('\255', 16) -- as in codec.py
local leases = hash_named('leases:' .. args.worker)

local function count_unproductive(name, record, unproductive)
  local family = unproductive ~= nil and family_of(record)
  if not family then return end
  if call('HINCRBY', prefix .. 'barren', name .. family, unproductive and 1 or -REFUND) <= 0 then
    call('HDEL', prefix .. 'barren', name .. family)
  end
end

local function count_score(name, score)
  count('scored')
  if score < rules.relevance_threshold then return end
  count('relevant')
  call('ZINCRBY', prefix .. 'relevant', score * score, name)
end

-- A page that is recrawled comes by again and again, and is to be on each list once.
local function is_new_to(list, entry, result)
  return not result.record or call('SADD', prefix .. 'listed', list .. fingerprint_of(entry[3])) == 1
end

local shelved = memo(function() return {} end) -- by requeue list, the entries to add

local function keep_for_requeue(list, entry, result)
  if is_new_to(list, entry, result) then table.insert(shelved[list], cmsgpack.pack(entry)) end
end

-- Counts links that are not kept, and keeps their page, which can be read for them again.
local function keep_for_links(entry, result)
  local names = {}
  for reason, urls in pairs(result.left_out) do
    names[#names + 1] = reason
    for first = 1, #urls, 1000 do
      call('PFADD', prefix .. 'left_out:' .. reason, unpack(urls, first, math.min(first + 999, #urls)))
    end
  end
  table.sort(names)
  local list, record = 'pages ' .. table.concat(names, ' '), entry[3]
  if result.item and not result.record and string.sub(record, 15, 30) ~= string.rep('\0', 16) then
    -- Only its item needed the parent, which would be half the cost of keeping the page.
    record = string.sub(record, 1, 14) .. UNKNOWN_PARENT .. string.sub(record, 31)
  end
  if is_new_to(list, entry, result) then list_as_held(list, {entry[1], entry[2], record}) end
end

local relied_on = {}
local function keep_for_audit(entry, serials)
  call('RPUSH', prefix .. 'audited', cmsgpack.pack({{entry[1], entry[2], entry[3], ''}, args.worker, serials}))
  for partition, serial in pairs(serials) do relied_on[partition] = math.max(serial, relied_on[partition] or 0) end
end

local function record_outcome(entry, leased_depth, site, result)
  local name, fingerprint = entry[1], fingerprint_of(entry[3])
  local depth, _, has_item = look_up(fingerprint)
  local status = STATUS[result.outcome]
  if result.item and not has_item then -- a new version of a page is no new page
    has_item, site.items, state.items = true, site.items + 1, state.items + 1
    if result.score then count_score(name, result.score) end
  end
  state.ended = state.ended + 1
  count('outcome/' .. result.outcome .. (result.reason and '/' .. result.reason or ''))
  if result.item or not has_item then count_unproductive(name, entry[3], result.unproductive) end
  for _, list in ipairs(result.requeue_lists or {}) do keep_for_requeue(list, entry, result) end
  if result.outcome == 'failed' then keep_for_requeue('failed', entry, result) end
  if result.record then
    local priority = entry[2] - (is_boosted(entry[2]) and REFRESH_BOOST or 0)
    local time = now + ((result.recrawl_factor or 1) - 1) * rules.recrawl_after
    call('ZADD', prefix .. 'fetched', time, cmsgpack.pack({name, priority, result.record, entry[4]}))
  end
  if depth < leased_depth and rules.depth_limit > 0 and status <= SKIPPED then
    enqueue(entry, depth, has_item) -- a shorter path turned up while it was being fetched
  else
    mark(fingerprint, depth, status, has_item, result.missing)
    local list = result.missing and result.outcome ~= 'failed' and 'urls ' .. result.missing
    if list and is_new_to(list, entry, result) then list_as_held(list, entry) end
  end
end

local tokens = {}
for i, result in ipairs(args.results) do tokens[i] = result.token end
load_fields(leases, tokens)

for _, result in ipairs(args.results) do
  local packed = get_field(leases, result.token)
  if packed then
    set_field(leases, result.token, false)
    local entry = cmsgpack.unpack(packed)
    local leased_depth = table.remove(entry)
    local site = site_named(entry[1])
    site.leased, state.leased = site.leased - 1, state.leased - 1
    if result.left_out then keep_for_links(entry, result) end
    if result.relies_on then keep_for_audit(entry, result.relies_on) end
    if result.retry_in then
      entry[3] = with_byte(entry[3], ATTEMPTS, math.min(255, string.byte(entry[3], ATTEMPTS) + 1))
      push_later(entry, result.retry_in)
      count('retries')
    elseif result.outcome then
      record_outcome(entry, leased_depth, site, result)
    else
      push(entry)
    end
  elseif result.left_out then
    state.epoch = state.epoch + 1 -- the worker must not remember those links as dealt with
  end
end
for list, entries in pairs(shelved) do in_parts('RPUSH', prefix .. 'shelf:' .. list, entries) end
for partition, serial in pairs(relied_on) do call('HSET', prefix .. 'relied_on', partition .. ' ' .. args.worker, serial) end
if next(relied_on) then call('LTRIM', prefix .. 'audited', -MOST_AUDITED, -1) end
return reply(progress())
