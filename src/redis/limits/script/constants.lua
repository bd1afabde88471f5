-- The build writes these values into the other files. As locals, they would be set up anew for
-- each function in each call, which takes a fifth of a lone call's time in Redis.

local VERSION = 1
local BUCKET = '<BI6HI5I7I7I7'
local WINDOW = '<BI6HI7I7I7I7'
local ENTRY = '<BI7HI7I7'
local LATEST = (2 ^ 53 - 2)
local YEAR_2250 = 8.836e15
local DEEPEST_DEBT = (2 ^ 52)

-- The verbs that a policy knows
local PEEK = 0
local ACQUIRE = 1
local BOOK = 2
local SETTLE = 3

-- Those that notes.lua makes of them
local CHARGE = 4
local LOWER = 5
local UP_TO = 6
local BAN = 7
local RESET = 8
local HOLD = 9
local LIFT = 10

-- In a reply, in place of the number of calls that fit
local NOTED = 253
local BOOKED = 254

-- The kinds
local NO_STATE = 0
local TOKEN_BUCKET = 1
local SLIDING_LOG = 2
local FIXED_WINDOW = 3
local SLIDING_WINDOW = 4
local CALENDAR = 5
local IN_FLIGHT = 6

-- What is told of each key, as a sum
local MUST_BE_A_STRING = 1
local BEGINS_A_SLOT = 2
