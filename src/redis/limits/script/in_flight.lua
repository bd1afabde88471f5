-- Calls in flight: an entry for each process that holds places, or waits for some.
--
-- With each call, a process says how many it holds, and the total of all that it has heard it was
-- given. What the entry's total has beyond that is on its way to it. So a lost call or reply is put
-- right by the next, and an entry that is not renewed lapses.
--
-- A process that waits keeps the places that it wants from those who came later, or else one that
-- frees a place would always take it again first. From those of a lower priority it keeps all.

local function make_in_flight()
  local HOLDER, SIZE, TOTALS = '<I6I7I7I7I5I7I7b', 47, 2 ^ 52
  local HOLDS_FOR, WANTS_FOR = 12e6, 250e3

  local function read(stored, holder)
    local others, own = {}, nil
    if stored and (#stored % SIZE ~= 1 or byte(stored) ~= VERSION) then return end
    for at = 2, stored and #stored or 0, SIZE do
      local each = {}
      each.id, each.total, each.held, each.held_until, each.wanted, each.since, each.wanted_until,
        each.priority = unpack_bytes(HOLDER, stored, at)
      if max(each.total, each.held) >= TOTALS then return end
      if each.held_until <= now then each.held = 0 end
      if each.wanted_until <= now then each.wanted = 0 end
      if each.id == holder then own = each else others[#others + 1] = each end
    end
    return others, own
  end

  local function write(key, entries)
    local parts, last = { string.char(VERSION) }, 0
    for _, each in ipairs(entries) do
      if each.held + each.wanted > 0 then
        parts[#parts + 1] = pack(HOLDER, each.id, each.total, each.held, each.held_until,
          each.wanted, each.since, each.wanted_until, each.priority)
        last = max(last, each.held > 0 and each.held_until or each.wanted_until)
      end
    end
    if last > 0 then
      states[key], expiries[key] = table.concat(parts), last
    elseif states[key] then
      delete(key)
    end
  end

  return function(terms, key, verb, times)
    local entries, own = read(states[key], terms.holder)
    if not entries then return end
    own = own or { id = terms.holder, total = terms.heard, wanted = 0, since = 0, wanted_until = 0,
      priority = 0 }
    local unheard = (own.total - terms.heard) % TOTALS
    if unheard > TOTALS / 2 then own.total, unheard = terms.heard, 0 end -- Redis lost a write
    own.held, own.held_until = terms.held + unheard, now + HOLDS_FOR

    local taken, since = own.held, own.wanted > 0 and own.since or now + 1
    for _, other in ipairs(entries) do
      local is_ahead = other.priority == terms.priority and other.since < since
      taken = taken + other.held + (is_ahead and other.wanted or 0)
      if other.priority > terms.priority and other.wanted > 0 then
        taken = max(taken, terms.count)
      end
    end
    local fitting, total = calls_that_fit(terms.count - taken, terms, times), own.total
    local charged = verb == ACQUIRE and fitting * terms.cost or 0
    own.held, own.total = own.held + charged, (own.total + charged) % TOTALS
    if charged > 0 then own.wanted = 0 end
    local wants = terms.waits and fitting < times and verb ~= SETTLE
    if wants then
      if own.wanted == 0 then own.since = now end
      own.wanted, own.wanted_until, own.priority = terms.cost, now + WANTS_FOR, terms.priority
    end
    entries[#entries + 1] = own
    if verb ~= PEEK or wants then write(key, entries) end
    return fitting, pack('<BI7I6I7', fitting, taken, own.id, total), terms.count - taken
  end
end
