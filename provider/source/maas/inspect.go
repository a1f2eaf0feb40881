package maas

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/source"
)

// This file reads what commissioning found and a machine's record leaves out: its GPUs and its CPU's flags.

// inspectTimeout bounds the time that one refresh spends on that. The next goes on with the machines that are left.
const inspectTimeout = 10 * time.Minute

// Device is a PCI or USB device that commissioning found.
type Device struct {
	PCIAddress  string `json:"pci_address"` // empty on USB
	VendorID    string `json:"vendor_id"`
	ProductID   string `json:"product_id"`
	VendorName  string `json:"vendor_name"`
	ProductName string `json:"product_name"`
}

// findings are the results of one inspection of a machine.
type findings struct {
	inspection string
	gpus       []inventory.GPU
	flags      inventory.CPUFlags
}

// inspection names the last time that MAAS examined the machine's hardware. It is empty if there are no results.
func (m *Machine) inspection() string {
	// The results get their id as commissioning begins.
	if m.CommissioningID == 0 || m.Status == StatusCommissioning {
		return ""
	}
	name := "commissioning " + strconv.Itoa(m.CommissioningID)
	// Hardware sync runs every few minutes, and seldom finds a change, so one a day counts.
	if day, err := time.Parse(time.DateOnly, fmt.Sprintf("%.10s", m.LastSync)); err == nil {
		name += ", sync of " + day.Format(time.DateOnly)
	}
	return name
}

func (d *driver) SetInspections(stored map[string]string) { d.inspections = stored }

// needsInspecting reports whether MAAS has newer findings on a machine than the stored ones, and this run has not read them.
func (d *driver) needsInspecting(m *Machine, stored string) bool {
	_, read := d.findings.Load(m.SystemID)
	return !read && m.inspection() != "" && m.inspection() != stored
}

// addFindings gives a machine what this run has read of it, if anything.
func (d *driver) addFindings(machine *inventory.Machine) {
	if value, read := d.findings.Load(machine.InstanceID); read {
		found := value.(findings)
		machine.SetInspected(found.inspection, found.gpus, found.flags)
	}
}

// inspect reads the findings on some machines, and visits every one, in order. It stops reading at the first failure that
// is not just one machine's, and says how many machines that left unread.
func (d *driver) inspect(ctx context.Context, machines []*Machine, visit func(*Machine)) error {
	// Visiting a batch at a time lets the caller show progress.
	const batchSize = 16 * concurrency
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	var err error
	unread := 0
	for batch := range slices.Chunk(machines, batchSize) {
		if err == nil {
			err = d.inspectAll(ctx, batch)
		}
		for _, m := range batch {
			if _, read := d.findings.Load(m.SystemID); !read {
				unread++
			}
			visit(m)
		}
	}
	if failure, ok := errors.AsType[*Error](err); err == nil || ok && failure.NoSuchCall { // as before MAAS 3.0
		return nil
	}
	return fmt.Errorf("the GPUs and CPU flags of %d of MAAS's machines are left for the next refresh: %w", unread, err)
}

func (d *driver) inspectAll(ctx context.Context, machines []*Machine) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, m := range machines {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return d.inspectOne(ctx, m)
		})
	}
	return group.Wait()
}

func (d *driver) inspectOne(ctx context.Context, m *Machine) error {
	devices, err := fetch(ctx, d, func(ctx context.Context) ([]Device, error) { return d.api.GPUs(ctx, m.SystemID) })
	found := findings{inspection: m.inspection(), gpus: gpusAmong(devices)}
	// On other architectures lshw lists only some of the kernel's flags, or the firmware's instead.
	if err == nil && strings.HasPrefix(m.Architecture, "amd64") {
		found.flags, err = fetch(ctx, d, func(ctx context.Context) (inventory.CPUFlags, error) { return d.api.CPUFlags(ctx, m.SystemID) })
	}
	failure, refused := errors.AsType[*Error](err)
	switch {
	case err == nil:
		d.findings.Store(m.SystemID, found)
	case refused && !failure.NoSuchCall && (failure.Status == http.StatusForbidden || failure.Status == http.StatusNotFound):
		return nil // it has been taken or deleted since it was listed
	}
	return err
}

// reinspect reads the findings on those machines that hosts have yet to take, and that were commissioned again after the last refresh.
func (s *survey) reinspect(ctx context.Context, requests []source.Request) {
	var machines []*Machine
	for i := range requests {
		stored := requests[i].Machine.Inspection()
		if m := s.found[requests[i].Host.InstanceID]; m != nil && m.ready() && stored != "" && s.needsInspecting(m, stored) {
			machines = append(machines, m)
		}
	}
	_ = s.inspectAll(ctx, machines) // the stored findings stand, and the next refresh says why
}

// gpusAmong leaves out the displays that MAAS counts as GPUs.
func gpusAmong(devices []Device) (gpus []inventory.GPU) {
	for _, device := range devices {
		vendor, product := strings.ToLower(printable(device.VendorID)), strings.ToLower(printable(device.ProductID))
		if device.PCIAddress != "" && !inventory.DisplayOnly(vendor, product) {
			gpus = append(gpus, inventory.GPU{
				Address: printable(device.PCIAddress), Vendor: vendor, Device: product,
				VendorName: cmp.Or(inventory.GPUVendorName(vendor), printable(device.VendorName)), Model: printable(device.ProductName),
			})
		}
	}
	slices.SortFunc(gpus, func(a, b inventory.GPU) int { return strings.Compare(a.Address, b.Address) })
	return gpus
}

// cpuFlagsIn finds the flags of the first x86 CPU in the output of lshw -xml. They are unknown if it has none, as when the
// script failed or was cut short.
func cpuFlagsIn(r io.Reader) inventory.CPUFlags {
	decoder := xml.NewDecoder(r)
	for {
		token, err := decoder.Token()
		if err != nil {
			return ""
		}
		start, isStart := token.(xml.StartElement)
		if !isStart || !slices.Contains(start.Attr, xml.Attr{Name: xml.Name{Local: "class"}, Value: "processor"}) {
			continue
		}
		var cpu struct {
			Capabilities []struct {
				ID string `xml:"id,attr"`
			} `xml:"capabilities>capability"`
		}
		if decoder.DecodeElement(&cpu, &start) != nil {
			return ""
		}
		var flags []string
		for _, capability := range cpu.Capabilities {
			// lshw renames one flag, and adds a few facts that are none.
			if id := printable(capability.ID); id == "x86-64" {
				flags = append(flags, "lm")
			} else if !slices.Contains([]string{"", "fpu_exception", "wp", "boot", "cpufreq"}, id) {
				flags = append(flags, id)
			}
		}
		slices.Sort(flags)
		// Every x86-64 CPU has SSE2, so a node without it is an empty socket or a co-processor.
		if text := strings.Join(slices.Compact(flags), " "); slices.Contains(flags, "sse2") && len(text) <= inventory.MaxNoteLength {
			return inventory.CPUFlags(text)
		}
	}
}
