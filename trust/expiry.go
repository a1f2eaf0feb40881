package trust

import "time"

// longestWarning is how far ahead of their end credentials may count as expiring.
const longestWarning = 30 * 24 * time.Hour

// ExpiresSoon reports whether credentials are in the last third of their life, and in its last 30 days.
func ExpiresSoon(signed, expires, now time.Time) bool {
	left := expires.Sub(now)
	return left > 0 && left < min(longestWarning, expires.Sub(signed)/3)
}
