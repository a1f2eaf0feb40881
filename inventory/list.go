package inventory

import "strings"

// SplitList reads a comma list, such as of tags, without the spaces around its items or any empty ones.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
