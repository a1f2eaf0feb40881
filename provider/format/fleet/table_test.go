package fleet

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/format/sheet"
)

// readOne gives the machines of a text as JSON, and its notices.
func readOne(t *testing.T, text string) (machines, notices string) {
	t.Helper()
	list, noticed, err := Read(save(t, text)...)
	if err != nil {
		t.Errorf("%q: %v", text, err)
	}
	return fuzztest.JSON(t, list), strings.Join(noticed, "\n")
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	want, _ := readOne(t, "machines: [{name: a, cores: 16, mem: 64G, root-disk: 1.5T, zone: Zürich, tags: [x, y]}, {name: '007'}]")
	const clean = "name,cores,mem,root-disk,zone,tags\na,16,64G,1.5T,Zürich,\"x,y\"\n007,,,,,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name\tcores\tmem\troot-disk\tzone\ttags\r\na\t16\t64G\t1.5T\tZürich\tx,y\r\n007\r\n")
	for text, notice := range map[string]string{
		clean: "",
		utf16: "",
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"):                                                                    "",
		"sep=;\n Host Name ;CPU cores;RAM (GB);Root disk [TB];AZ;Tags;\na;16,0;64;1,5;Zürich;x, y;\n;;;;;;\n'007;n/a;-\n":     "",
		"Server,vCPUs,mem_mib,root disk in GB,Site,tags,x-owner\na,16,65536,\"1,5 TB\",Zu\u0308rich,x;y,me\n\"=\"\"007\"\"\"": "",
		"name,cores,mem,root-disk,zone,tags\n,#,GB,TB,,\na,16,64,1.5,Zürich,x|y\n007":                                         "",
		"Our fleet,,\nName,Servers of 2026\n\n" + clean:                                                                       "f1: what is above the header on line 4 is not read",
		clean + "Total,16,64G,,,\nLast checked in May\n":                                                                      "f1: lines that are left out as totals or notes: 4 and 5",
		"name,cores,mem,root-disk,zone,tags,Notes,addrss,empty,\na,16,64G,1.5T,Zürich,x;y,\xe9,b,,c\n007":                     `f1: columns that are not read: "addrss" (did you mean address?), "Notes", number 10, which has no heading`,
	} {
		if got, notices := readOne(t, text); got != want || notices != notice {
			t.Errorf("%q:\ngot  %s, with %q\nwant %s, with %q", text, got, notices, want, notice)
		}
	}
}

func TestCellsMeanWhatAFleetFileDoes(t *testing.T) {
	for text, entry := range map[string]string{
		"disks\na,\"2 x 1,92 TB SSD + 4T,1T\"":       "disks: [{size: 1.92T, kind: ssd}, {size: 1.92T, kind: ssd}, 4T, 1T]",
		"Disks (TB),spaces\na,4; 8,none":             "disks: [4T, 8T], spaces: []",
		"disks,gpus\na,0,2x NVIDIA A100":             "disks: [], gpus: [{model: NVIDIA A100}, {model: NVIDIA A100}]",
		"gpu\na,2":                                   "gpus: [{}, {}]",
		"nics\na,\"[{name: e, max-vfs: 8}]\"":        "nics: [{name: e, max-vfs: 8}]",
		"rack,Domain: Power,domains\na,12,p,row=3":   "domains: {rack: 12, power: p, row: 3}",
		"Serial number,CPU model\na,S1,EPYC":         "hardware: {serial: S1, cpu-model: EPYC}",
		"IP,in use,cordoned\na,192.0.2.1/24,no,TRUE": "address: 192.0.2.1, cordoned: true",
		"site,zone,host\na,s,z,h":                    "zone: z",
		"status\na,Broken":                           "unavailable: status Broken",
		"status\na,On loan":                          "cordoned: true, cordon-reason: status On loan",
	} {
		want, _ := readOne(t, "machines: [{name: a, "+entry+"}]")
		if got, _ := readOne(t, "name,"+text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestMistakesInTablesAndFilesOfOtherKinds(t *testing.T) {
	for text, want := range map[string]string{
		"name,mem\n\na,64":                               `f1:3: machine "a": mem: "64" has no unit: add one, as in 64G, or put it in the heading, as in "mem (GB)"`,
		"name;mem (MB)\na;65.536":                        `f1:2: machine "a": mem: "65.536" is ambiguous`,
		"name;disks (TB)\na;4,4":                         `f1:2: machine "a": disks: "4,4" may be one size or several`,
		"name,cores\na,1.5":                              `f1:2: machine "a": cores: "1.5" is not a whole number`,
		"name,zone\na,#REF!":                             `f1:2: machine "a": zone: "#REF!" is a spreadsheet's error`,
		"name,zone\na,Z\xfcrich":                         `f1:2: machine "a": zone: the text is not UTF-8`,
		"name,serial\na,1.23457E+11":                     `f1:2: machine "a": serial: "1.23457E+11" has lost digits`,
		"name,nics\na,2x10G":                             `f1:2: machine "a": nics: "2x10G" is not JSON`,
		"name,nics\n\na,[{nom: e}]":                      `f1:3: machine "a": unknown key "nom"`,
		"name,mem (GB),Mem\na,1,2G":                      `f1:1: the columns 2 and 3 are both mem`,
		"name,zone\na,z\n,z\nA,z":                        "f1:3: machine number 2: it has no name\nf1:4: machine \"A\": the name is also that of machine number 1, on line 2",
		"name,zone\na,z\nname,pool\nb,p":                 "f1:3: a second header",
		"label,cores,zone\na,1,z":                        "f1:1: this table has no column for the machines' names",
		"PK\x03\x04xl/workbook.xml":                      "f1: this is a spreadsheet's own file",
		"[web]\nserver\nnode2":                           "f1: this is an Ansible inventory",
		"a ansible_host=192.0.2.1":                       "f1: this is an Ansible inventory",
		"all: {children: {web: {}}}":                     "f1: this is an Ansible inventory",
		"Name,Site,Role,Manufacturer,Type\na,s,r,m,t":    "f1:1: this export of NetBox's devices has no Status column",
		`[{"url": "/api/dcim/devices/1/", "name": "a"}]`: "f1:1: this device of NetBox has no status",
		"name,disks\na,4097x1T":                          `f1:2: machine "a": disks: the list is over the limit of 4096`,
	} {
		if _, _, err := Read(save(t, text)...); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLimitsOfTables(t *testing.T) {
	var names strings.Builder
	for i := range inventory.MaxMachines + 1 {
		fmt.Fprintln(&names, i)
	}
	for want, text := range map[string]string{
		"over the limit of 250000 machines": "name\n" + names.String(),
		"over the limit of 4000000 entries": "name,tags\n" + strings.Repeat("a,"+strings.Repeat(";", 500_000)+"\n", 9),
		"not listed: the limit is 1000":     "name,mem\n" + strings.Repeat("a,64\n", 2000),
	} {
		if _, _, err := Read(save(t, text)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestTablesReadBack(t *testing.T) {
	machines, _, err := Read(save(t, `machines:
- {name: "007", zone: "1.10", tags: ["=cmd", b], spaces: [], features: [none], in-use: "no", mem: 1000, root-disk: 3.84T, address: 192.168.100.200}
- {name: total, domains: {rack: 1-2, power: "-"}, disks: [{size: 4T, kind: hdd}, {size: 4T, kind: hdd}, 4T], cordoned: true, cordon-reason: "a;=1"}
- {name: name, disks: [{size: 1T, name: sdb}], tags: [two words], gpus: [{vendor: 10de}], warnings: ["a, b"], hardware: {serial: 1E+10, numa-nodes: 2}}
- {name: Zürich eins}
- {name: member, disks: [], source: lxd, capacity: {cores: 8, mem: 1G, disk: 0}, lxd: {version: "5.0"}}
`)...)
	if err != nil {
		t.Fatal(err)
	}
	var written strings.Builder
	if err := sheet.Write(&written, machines); err != nil {
		t.Fatal(err)
	}
	if got, notices := readOne(t, written.String()); got != fuzztest.JSON(t, machines) || notices != "" {
		t.Errorf("%s\nis read as %s, with %q", &written, got, notices)
	}
	for _, want := range []string{"\ufeff\"name\",", `"'007",,,"1000M","3.84T",,"'1.10","'=cmd, b","none",`, `"2x4T hdd, 4T"`} {
		if !strings.Contains(written.String(), want) {
			t.Errorf("%q is missing from\n%s", want, &written)
		}
	}
}

const netboxMachines = `machines:
- {name: a, zone: Berlin, domains: {location: Hall A, rack: Hall A R1 (F-1)}, tags: [high-memory, role-compute], address: 192.0.2.1, platform: metal, cores: 8, mem: 64G, hardware: {serial: "007"}}
- {name: b, zone: Berlin, domains: {location: Hall B, rack: Hall B R1 (F-1)}, tags: [role-compute], platform: metal, cordoned: true, cordon-reason: status Planned}
- {name: c, zone: Ashburn VA, domains: {rack: A-7, chassis: enc}, tags: [role-compute], platform: metal, unavailable: status Failed}
- {name: d, zone: az9, tags: [role-compute], platform: metal, cordoned: true, cordon-reason: status Spare (not Active)}
`

const netboxExport = `Name,Status,Tenant,Site,Location,Rack,Role,Manufacturer,Type,IP Address,Platform,Serial number,Parent Device,Tags,Cores,Memory (GB),Zone
a,Active,,Berlin,Hall A,R1 (F-1),Compute,M,T,192.0.2.1/24,Ubuntu,007,,High Memory,8,64,
b,Planned,,Berlin,Hall B,R1 (F-1),Compute,M,T,,,,,,,,
c,Failed,,"Ashburn, VA",,A/7,Compute,M,T,,,,enc,,,,
d,Spare,,Berlin,,,Compute,M,T,,,,,,,,az9
sw,Active,,Berlin,,,ToR Switch,M,T,,,,,,,,
,Active,,Berlin,,,Compute,M,T,,,,,,,,
`

const netboxPages = `{"count": 7, "next": "x", "results": [
{"name": "a", "device_type": {}, "role": {"name": "Compute"}, "status": {"value": "active", "label": "Aktiv"}, "site": {"name": "Berlin"}, "serial": "007",
 "location": {"name": "Hall A"}, "rack": {"name": "R1", "display": "R1 (F-1)"}, "primary_ip": {"address": "192.0.2.1/24"}, "platform": {"name": "Ubuntu"},
 "tags": [{"name": "High Memory"}], "custom_fields": {"cores": 8, "memory_gb": 64, "zone": null}},
{"name": "b", "device_role": {"name": "Compute"}, "status": {"value": "planned", "label": "Planned"}, "site": {"name": "Berlin"},
 "location": {"name": "Hall B"}, "rack": {"display": "R1 (F-1)"}, "primary_ip": null}]}
{"count": 7, "next": "y", "results": [
{"name": "c", "role": {"name": "Compute"}, "status": {"label": "Failed"}, "site": {"name": "Ashburn, VA"}, "rack": {"name": "A/7"}, "parent_device": {"name": "enc"}},
{"name": "d", "role": {"name": "Compute"}, "status": {"label": "Spare"}, "site": {"name": "Berlin"}, "custom_fields": {"zone": "az9"}},
{"name": "sw", "role": {"name": "ToR Switch"}, "status": {"value": "active"}},
{"name": null, "role": {"name": "Compute"}, "status": {"value": "active"}}]}`

func TestNetBox(t *testing.T) {
	want, _ := readOne(t, netboxMachines)
	for text, notice := range map[string]string{
		netboxExport: `columns that are not read: "Manufacturer", "Type", "NetBox's Platform"`,
		netboxPages:  "it has only 6 of NetBox's 7 devices",
	} {
		got, notices := readOne(t, text)
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		for _, want := range []string{notice, `left out: 1 "ToR Switch" and 1 "with no name"`, `1 "Failed", 1 "Planned" and 1 "Spare (not Active)"`} {
			if !strings.Contains(notices, want) {
				t.Errorf("%q is missing from\n%s", want, notices)
			}
		}
	}
}

func FuzzTable(f *testing.F) {
	fuzzWrittenAsTable(f, "sep=;\nName;RAM (GB);Disks;Tags;Rack;Status;GPUs;NICs;in use\na;1,5;2x4T hdd, 1T;x|y;007;Planned;2;[{name: e}];no\n",
		"name,zone,serial,spaces,domains,cpu-flags\n'total,\"a;=1\",\"=\"\"007\"\"\",none,power=a,avx sse\n")
}

func FuzzNetBox(f *testing.F) { fuzzWrittenAsTable(f, netboxExport, netboxPages) }

// fuzzWrittenAsTable checks that whatever is read can be written as a table, which reads back to the same table.
func fuzzWrittenAsTable(f *testing.F, seeds ...string) {
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		machines, _, err := Read(fuzztest.File(t, text))
		if fuzztest.HasMistakes(t, err) {
			return
		}
		var first, second strings.Builder
		if err := sheet.Write(&first, machines); err != nil {
			t.Fatal(err)
		}
		again, _, err := Read(fuzztest.File(t, first.String()))
		if err != nil || sheet.Write(&second, again) != nil || first.String() != second.String() {
			t.Fatalf("%s\nis read back (%v) as\n%s", &first, err, &second)
		}
	})
}
