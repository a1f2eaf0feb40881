package health

import (
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Claim is what a source shows of who has a host's machine.
type Claim struct {
	// Marked is set if the model's owner mark is on the machine, and Releasing if it is then on its way back.
	Marked, Releasing bool
	// Hidden is set if the source has the machine, but does not show it to berth's key.
	Hidden bool
	// Allocation is nil if nobody has it.
	Allocation *inventory.Allocation
	// ToolUser is the user as whom a deploy tool works, if the model's other machines show that.
	ToolUser string
}

// NextCustody decides whose a host's machine is, from the source's last report on it and what it shows now.
//
// What berth took has its mark. What a deploy tool took is known by the first allocation seen after an import
// or, before one, by the first that is of berth's own user or has the tool's mark. Any other after that is not the tool's.
func NextCustody(h *provider.Host, last *inventory.Machine, now Claim) inventory.Custody {
	switch {
	case now.Releasing:
		return inventory.CustodyReleased
	case now.Marked:
		return inventory.CustodyModel
	case !inCustody(h):
		return ""
	case now.Allocation == nil && h.State == provider.HandedOver && !h.Owned && toolNotSeen(last):
		return "" // the tool has not come for it yet
	case now.Allocation == nil:
		return inventory.CustodyReleased
	case h.Owned && now.Hidden && wasProved(h, last):
		return inventory.CustodyUnseen
	case h.Owned:
		return inventory.CustodyTaken
	}
	return toolCustody(h, last, now)
}

// toolNotSeen reports whether nothing has yet shown a machine as the deploy tool's.
func toolNotSeen(last *inventory.Machine) bool {
	return last.Custody == "" || last.Custody == inventory.CustodyUnproven || last.Custody == inventory.CustodyPreempted
}

// toolCustody decides whether the allocation of a machine that was left to a deploy tool is the tool's.
func toolCustody(h *provider.Host, last *inventory.Machine, now Claim) inventory.Custody {
	handedOver := h.State == provider.HandedOver
	byOtherUser := now.ToolUser != "" && now.Allocation.User != now.ToolUser
	if last.Custody == inventory.CustodyModel && sameAllocation(last.Allocation, now.Allocation) {
		// It passed for the tool's only because nothing showed as which user the tool works.
		if handedOver && byOtherUser {
			return inventory.CustodyPreempted
		}
		return inventory.CustodyModel
	}
	// Juju releases a machine that it failed to start, and takes it again.
	retried := handedOver && last.Custody == inventory.CustodyReleased && now.Allocation.Workload != ""
	first := toolNotSeen(last) || retried
	// A tool can also be given a machine that another user has deployed, which an import then shows.
	imported := !handedOver && sameAllocation(last.Allocation, now.Allocation)
	switch {
	case last.Custody == inventory.CustodyPreempted && last.Allocation != nil && *last.Allocation == *now.Allocation:
		return inventory.CustodyPreempted
	case handedOver && toolNotSeen(last) && byOtherUser:
		return inventory.CustodyPreempted
	case !first || byOtherUser && !imported:
		return inventory.CustodyTaken
	case handedOver && !now.Allocation.SameUser && now.Allocation.Workload == "" && now.ToolUser == "":
		return inventory.CustodyUnproven
	}
	return inventory.CustodyModel
}

// ToolUser names the user as whom a deploy tool works, from the allocations of the machines that one model left to it.
// It is empty unless all those with the tool's mark agree.
func ToolUser(allocations []*inventory.Allocation) (user string) {
	for _, allocation := range allocations {
		if allocation == nil || allocation.Workload == "" {
			continue
		}
		if user != "" && user != allocation.User {
			return ""
		}
		user = allocation.User
	}
	return user
}

// Hidden reports whether a host counts as up though its source says only that another user has its machine.
func Hidden(h *provider.Host, m *inventory.Machine) bool {
	return h.Down == "" && h.Taken == "" && h.Guest == nil && m.Allocation != nil && m.Allocation.User == ""
}

// Unverified reports whether a machine was taken after its hand-over by a user whom the source hides. That is most
// likely the deploy tool, so its host is not lost, but only an import can show it.
func Unverified(h *provider.Host, m *inventory.Machine) bool {
	return h.State == provider.HandedOver && m.Custody == inventory.CustodyUnproven && m.Allocation != nil && m.Allocation.User == ""
}

// wasProved reports whether the source had the machine down as the model's when berth could last see it.
func wasProved(h *provider.Host, last *inventory.Machine) bool {
	if last.Custody == "" {
		// Owned is set before the machine is asked for, so only a later state shows that it was had.
		return h.State != provider.Reserved && h.State != provider.Allocating
	}
	return last.Custody == inventory.CustodyModel || last.Custody == inventory.CustodyUnseen
}

// sameAllocation allows for a workload that was recorded only after the allocation, and for a key that sees more than the last.
func sameAllocation(was, now *inventory.Allocation) bool {
	switch {
	case was == nil:
		return false
	case was.User == "":
		return now.User == "" || now.Workload != ""
	}
	return was.User == now.User && (was.Workload == "" || was.Workload == now.Workload)
}
