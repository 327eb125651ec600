package when

import (
	"regexp"
	"strings"
	"time"
)

var (
	// zoneName is the pattern of notify._known_zone. It leaves out names such as CET and UTC+2, which mislead.
	zoneName    = regexp.MustCompile(`^(?:utc|gmt|etc/gmt[+-](?:[0-9]|1[0-4])|[a-z]+(?:/[a-z_-]+){1,2})$`)
	firstLetter = regexp.MustCompile(`(?:^|[/_])[a-z]`)
)

// Zone returns the time zone that a contact's attribute names, in any case, or nil if it names none.
func Zone(name string) *time.Location {
	name = strings.TrimSpace(name)
	lower := strings.ToLower(name)
	if !zoneName.MatchString(lower) || strings.HasPrefix(lower, "right/") {
		return nil
	}
	for _, spelling := range [...]string{name, firstLetter.ReplaceAllStringFunc(lower, strings.ToUpper), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone
		}
	}
	return nil
}
