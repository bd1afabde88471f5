-- The token bucket. It is full at `full` microseconds plus `ticks` of 1/count nanoseconds.

-- Moves whole microseconds from `ticks` to `full`.
local function in_range(full, ticks, terms)
  local carry = floor(ticks / terms.ticks_per_us)
  return full + carry, ticks - carry * terms.ticks_per_us
end

-- The units in use at the last write, coming back at the new rate from then on.
local function at_new_rate(terms, period, period_ns, count, full, ticks, written)
  local multiply_add, divide, divide_up = wide_arithmetic()
  local backlog = multiply_add(max(full - written, 0), count * 1000, ticks)
  local old_period = multiply_add(period, 1000, period_ns)
  local scaled = multiply_add(backlog, multiply_add(terms.period, 1000, terms.period_ns), 0)
  local whole, rest = divide(scaled, multiply_add(old_period, terms.ticks_per_us, 0))
  return in_range(min(written + whole, LATEST), divide_up(rest, old_period), terms)
end

local function settled_bucket(terms, full, ticks, written)
  if terms.actual > terms.cost then
    return in_range(min(full + terms.price, LATEST), ticks + terms.price_ticks, terms)
  end
  -- A booking counts as made at `written`, so a refund must not count as made before that.
  local at, at_ns = now, now_ns
  if written > now then at, at_ns = written, 0 end
  local since, since_ticks = in_range(at - terms.at, (at_ns - terms.at_ns) * terms.count, terms)
  if since < 0 then since, since_ticks = 0, 0 end
  local refund, refund_ticks = in_range(terms.price - since, terms.price_ticks - since_ticks, terms)
  if refund < 0 then return full, ticks end
  full, ticks = in_range(full - refund, ticks - refund_ticks, terms)
  if full < 0 then return 0, 0 end
  return full, ticks
end

local function bucket_use(stored)
  if #stored ~= 35 or byte(stored) ~= VERSION then return end
  local _, period, period_ns, count, full, ticks, written = unpack_bytes(BUCKET, stored)
  if period == 0 or count == 0 then return end
  local rate, backlog = count / (period + period_ns / 1000), full - written + ticks / count / 1000
  return { backlog * rate, rate, written, ceil(written + backlog), TOKEN_BUCKET, 0 }
end

local function token_bucket(terms, key, verb, times, afresh)
  local stored, now_ticks = not afresh and states[key], now_ns * terms.count
  local full, ticks, written, changed, is_other_rate = 0, 0, now, false, false
  if stored then
    if #stored ~= 35 then return end
    local version, period, period_ns, count
    version, period, period_ns, count, full, ticks, written = unpack_bytes(BUCKET, stored)
    if version ~= VERSION or full > LATEST + 2 or written > LATEST + 2
      or ticks >= count * 1000 then
      return
    end
    if count ~= terms.count or period ~= terms.period or period_ns ~= terms.period_ns then
      if period == 0 then return end
      -- Only a slower policy of the limiter's own writes without charging, so that the key lasts.
      -- For one that is brought, the faster rate holds until it charges.
      local was_faster = count / (period + period_ns / 1000) > terms.count / terms.length
      local is_slower = was_faster and terms.is_brought
      if is_slower and full < now then ticks = 0 end
      full, ticks = at_new_rate(terms, period, period_ns, count, full, ticks,
        is_slower and max(now, written) or written)
      if is_slower and full > terms.latest and verb ~= SETTLE then
        return nil, nil, bucket_use(stored)
      end
      changed, is_other_rate = was_faster and not terms.is_brought, terms.is_brought
    end
    if written < now then written = now end
  end
  if full < now or (full == now and ticks < now_ticks) then full, ticks = now, now_ticks end

  local seen, seen_ticks, fitting = full, ticks, 0
  if verb == SETTLE then
    full, ticks = settled_bucket(terms, full, ticks, written)
    changed = not is_other_rate or terms.actual > terms.cost
  elseif terms.cost == 0 then
    fitting = times
  else
    local latest, latest_ticks, per_us = terms.latest, terms.latest_ticks, terms.ticks_per_us
    if times > 1 and per_us < 2 ^ 44 then -- mostly all of them fit, and these products are exact
      local last, last_ticks =
        in_range(full + (times - 1) * terms.price, ticks + (times - 1) * terms.price_ticks, terms)
      if last < latest then full, ticks, fitting = last, last_ticks, times - 1 end
    end
    while fitting < times and (full < latest or (full == latest and ticks <= latest_ticks)) do
      fitting = fitting + 1
      if verb == PEEK then break end
      full, ticks, changed = full + terms.price, ticks + terms.price_ticks, true
      if ticks >= per_us then full, ticks = full + 1, ticks - per_us end
    end
    if verb == BOOK and fitting == 0 and can_book(terms, now + full - latest) then
      fitting, changed, written = BOOKED, true, max(written, now + full - latest)
      full, ticks = in_range(full + terms.price, ticks + terms.price_ticks, terms)
    end
  end
  if changed then
    states[key] =
      pack(BUCKET, VERSION, terms.period, terms.period_ns, terms.count, full, ticks, written)
    expiries[key] = full + 1
  end
  local room -- rounded so that it may be one too many, but never too few
  if verb == PEEK then
    local backlog = seen - now + (seen_ticks - now_ticks) / terms.ticks_per_us
    room = floor(terms.size * (1 + 1e-15) + 1e-9 - backlog * terms.count / terms.length)
  end
  return fitting, pack('<BI7I7', fitting, seen, seen_ticks), room
end
