package agent

import "strings"

// Settings returns what the operator has said of the machine, whether or not it has joined.
func (a *Agent) Settings() (Settings, error) {
	m, err := a.load()
	if err != nil {
		return Settings{}, err
	}
	return m.Settings, nil
}

// SplitTags reads lists of tags that are separated by commas.
func SplitTags(lists []string) (tags []string) {
	for tag := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}
