package probe

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const instanceDataFile = "run/cloud-init/instance-data.json"

// cloudZone returns the availability zone that cloud-init recorded at boot.
func cloudZone(r *reader) string {
	if r.snap != "" && r.exists(instanceDataFile) {
		r.warn("a snap cannot read cloud-init's zone (try: snap set %s zone=ZONE)", r.snap)
		return ""
	}
	raw := r.bytes(instanceDataFile)
	if raw == nil {
		return ""
	}
	var data struct {
		V1 struct {
			Zone       string `json:"availability_zone"`
			HyphenZone string `json:"availability-zone"`
			Cloud      string `json:"cloud_name"`
		} `json:"v1"`
		// Its shape differs from cloud to cloud.
		Source jsontext.Value `json:"ds"`
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if !r.check(instanceDataFile, err) || !r.check(instanceDataFile, json.Unmarshal(text, &data)) {
		return ""
	}
	if data.V1.Cloud == "azure" {
		return azureZone(data.Source)
	}
	return cmp.Or(strings.TrimSpace(data.V1.Zone), strings.TrimSpace(data.V1.HyphenZone))
}

// azureZone reads Azure's own record, because there cloud-init's availability
// zone is the fault domain, which machines in different zones share.
func azureZone(source jsontext.Value) string {
	var data struct {
		Meta struct {
			IMDS struct {
				Compute struct {
					Zone string `json:"zone"`
				} `json:"compute"`
			} `json:"imds"`
		} `json:"meta_data"`
	}
	if json.Unmarshal(source, &data) != nil {
		return ""
	}
	return data.Meta.IMDS.Compute.Zone
}
