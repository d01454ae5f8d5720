-- Ends leases. A report on a lease that the worker no longer holds changes nothing.
-- args: worker; reports, each a map of token and, where they apply: outcome (without one the URL
--   is queued again), reason, retry_in, item, score, shelf, barren, record (for the next recrawl),
--   missing (why its page is not in the output), left_out (by reason, links that are not kept),
--   relies_on (see frontier/audit.py).
-- Result: progress().
--include state seen sites queue
local REFUND = 10 -- barren pages that one page with something new makes up for
local MOST_AUDITED = 10000
local UNKNOWN_PARENT = string.rep('\255', 16) -- as in codec.py
local leases = prefix .. 'leases:' .. args.worker

local function weigh_family(name, record, barren)
  local family = family_of(record)
  if not family or barren == nil then return end
  if call('HINCRBY', prefix .. 'barren', name .. family, barren and 1 or -REFUND) <= 0 then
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
local function is_new_to(list, entry, report)
  return not report.record or call('SADD', prefix .. 'listed', list .. fingerprint_of(entry[3])) == 1
end

local function shelve(shelf, entry, report)
  if is_new_to(shelf, entry, report) then call('RPUSH', prefix .. 'shelf:' .. shelf, cmsgpack.pack(entry)) end
end

-- Counts links that are not kept, and keeps their page, which can be read for them again.
local function keep_for_links(entry, report)
  local names = {}
  for reason, urls in pairs(report.left_out) do
    names[#names + 1] = reason
    for first = 1, #urls, 1000 do
      call('PFADD', prefix .. 'left_out:' .. reason, unpack(urls, first, math.min(first + 999, #urls)))
    end
  end
  table.sort(names)
  local list, record = 'pages ' .. table.concat(names, ' '), entry[3]
  if report.item and not report.record and string.sub(record, 15, 30) ~= string.rep('\0', 16) then
    -- Only its item needed the parent, which would be half the cost of keeping the page.
    record = string.sub(record, 1, 14) .. UNKNOWN_PARENT .. string.sub(record, 31)
  end
  if is_new_to(list, entry, report) then list_as_held(list, {entry[1], entry[2], record}) end
end

local relied_on = {}
local function keep_for_audit(entry, serials)
  call('RPUSH', prefix .. 'audited', cmsgpack.pack({{entry[1], entry[2], entry[3], ''}, args.worker, serials}))
  for partition, serial in pairs(serials) do relied_on[partition] = math.max(serial, relied_on[partition] or 0) end
end

local function conclude(entry, leased_depth, site, report)
  local name, fingerprint = entry[1], fingerprint_of(entry[3])
  local depth, _, has_item = look_up(fingerprint)
  local status = STATUS[report.outcome]
  if report.item then
    has_item, site.items, state.items = true, site.items + 1, state.items + 1
    if report.score then count_score(name, report.score) end
  end
  state.ended = state.ended + 1
  count('outcome/' .. report.outcome .. (report.reason and '/' .. report.reason or ''))
  if report.item or not has_item then weigh_family(name, entry[3], report.barren) end
  if report.requeue_list then shelve(report.requeue_list, entry, report) end
  if report.outcome == 'failed' and report.requeue_list ~= 'failed' then shelve('failed', entry, report) end
  if report.record then
    call('ZADD', prefix .. 'fetched', now, cmsgpack.pack({name, entry[2], report.record, entry[4]}))
  end
  if depth < leased_depth and rules.depth_limit > 0 and status <= SKIPPED then
    enqueue(entry, depth, has_item) -- a shorter path turned up while it was being fetched
  else
    mark(fingerprint, depth, status, has_item, report.missing)
    local list = report.missing and report.outcome ~= 'failed' and 'urls ' .. report.missing
    if list and is_new_to(list, entry, report) then list_as_held(list, entry) end
  end
end

for _, report in ipairs(args.reports) do
  local packed = call('HGET', leases, report.token)
  if packed then
    call('HDEL', leases, report.token)
    local entry = cmsgpack.unpack(packed)
    local leased_depth = table.remove(entry)
    local site = site_named(entry[1])
    site.leased, state.leased = site.leased - 1, state.leased - 1
    if report.left_out then keep_for_links(entry, report) end
    if report.relies_on then keep_for_audit(entry, report.relies_on) end
    if report.retry_in then
      entry[3] = with_byte(entry[3], ATTEMPTS, math.min(255, string.byte(entry[3], ATTEMPTS) + 1))
      push_later(entry, report.retry_in)
      count('retries')
    elseif report.outcome then
      conclude(entry, leased_depth, site, report)
    else
      push(entry)
    end
  elseif report.left_out then
    state.epoch = state.epoch + 1 -- the worker must not remember those links as dealt with
  end
end
for partition, serial in pairs(relied_on) do call('HSET', prefix .. 'relied_on', partition .. ' ' .. args.worker, serial) end
if next(relied_on) then call('LTRIM', prefix .. 'audited', -MOST_AUDITED, -1) end
return reply(progress())
