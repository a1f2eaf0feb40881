package server

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider/control/access"
)

// methods describes those that the server has registered, by their full names.
func (s *site) methods() map[string]protoreflect.MethodDescriptor {
	s.Helper()
	methods := map[string]protoreflect.MethodDescriptor{}
	for service, info := range s.grpc.GetServiceInfo() {
		for _, method := range info.Methods {
			found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + method.Name))
			ok(s.T, err)
			methods["/"+service+"/"+method.Name] = found.(protoreflect.MethodDescriptor)
		}
	}
	return methods
}

// callRaw sends one request, and returns the first reply. On the wire, a unary call is a stream of one message each way.
func callRaw(ctx context.Context, conn *grpc.ClientConn, name string, method protoreflect.MethodDescriptor, request proto.Message) (proto.Message, error) {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, "berth-fields", "")) // the first release sends no such header
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, name)
	if err != nil {
		return nil, err
	}
	// If these fail, the reply says why.
	_, _ = stream.SendMsg(request), stream.CloseSend()
	reply := dynamicpb.NewMessage(method.Output())
	return reply, stream.RecvMsg(reply)
}

func TestEveryCallWithEveryRole(t *testing.T) {
	t.Parallel()
	// This is the contract, kept apart from the table that it checks. All other calls are an admin's.
	weakest := map[access.Role]string{
		access.Reader: "CheckFeatures Configure Machines Sources Models Status WhatIf Waves Capacity Growth Log RenewCredentials",
		access.Operator: "Needs Plan Diff Reserve Commit Apply AddHosts Release Replace Drain Rebalance Import HandOver " +
			"Profiles Runbook LockSteps RecordSteps EditMachines RefreshSources",
	}
	s := serve(t, Config{})
	methods := s.methods()
	same(t, slices.Sorted(maps.Keys(rules)), slices.Sorted(maps.Keys(methods)))
	var allowed []string
	for _, role := range access.Roles {
		allowed = append(allowed, strings.Fields(weakest[role])...)
		conn := s.connect(clientTLS(t, operatorIdentity(t, s.granted(string(role), access.Grant{Role: role})), "h2"))
		t.Cleanup(func() { _ = conn.Close() })
		// In order, so that no call retires an authority that another has just replaced, and locks the caller out.
		for _, name := range slices.Sorted(maps.Keys(methods)) {
			method := methods[name]
			_, err := callRaw(t.Context(), conn, name, method, dynamicpb.NewMessage(method.Input()))
			switch mayCall := role == access.Admin || slices.Contains(allowed, path.Base(name)); {
			case mayCall && err != nil:
				t.Errorf("the role %s cannot call %s: %v", role, name, err)
			case !mayCall && (status.Code(err) != codes.PermissionDenied || !strings.Contains(err.Error(), "needs the role")):
				t.Errorf("the role %s is not refused %s: %v", role, name, err)
			}
		}
	}
}

func TestAClientThatCannotTellARedactedModelIsSentNone(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	for role, want := range map[access.Role]codes.Code{access.Reader: codes.PermissionDenied, access.Operator: codes.OK} {
		config := clientTLS(t, operatorIdentity(t, s.granted(string(role), access.Grant{Role: role})), "h2")
		same(t, s.call(config, pb.ProviderService_Status_FullMethodName), []codes.Code{want})
	}
}

func TestAMethodWithNoRuleOrAnUnknownRoleIsRefused(t *testing.T) {
	says(t, checkRole(access.Grant{Role: access.Admin}, "/berth.provider.v1.ProviderService/Teleport"), "no role may")
	for method := range rules {
		says(t, checkRole(access.Grant{}, method), "needs the role")
		says(t, checkRole(access.Grant{Role: "owner"}, method), "needs the role")
	}
}

// A request that can name a model must have a rule that reads the name.
func TestEveryRuleReadsItsRequestsModel(t *testing.T) {
	t.Parallel()
	var namesModel func(message protoreflect.MessageDescriptor) bool
	namesModel = func(message protoreflect.MessageDescriptor) bool {
		for _, name := range []protoreflect.Name{"request", "plan"} {
			if field := message.Fields().ByName(name); field != nil && field.Message() != nil && namesModel(field.Message()) {
				return true
			}
		}
		return message.Fields().ByName("model") != nil
	}
	for name, method := range serve(t, Config{}).methods() {
		if namesModel(method.Input()) && rules[name].model == nil {
			t.Errorf("the request of %s names a model, which its rule does not check", name)
		}
	}
}

func TestEveryFieldThatAReaderCanBeSentIsListed(t *testing.T) {
	t.Parallel()
	reached := map[string]bool{}
	var walk func(protoreflect.MessageDescriptor)
	walk = func(message protoreflect.MessageDescriptor) {
		for i := 0; message != nil && i < message.Fields().Len(); i++ {
			field := message.Fields().Get(i)
			if reached[fieldName(field)] {
				continue
			}
			reached[fieldName(field)] = true
			shown, listed := readerFields()[fieldName(field)]
			switch secret := strings.Contains(field.Options().(interface{ String() string }).String(), "debug_redact"); {
			case !listed:
				t.Errorf("%s is not in reader_fields.txt: add it, with a minus if it can hold a secret", fieldName(field))
			case shown && secret:
				t.Errorf("%s is marked as a secret, and a reader is shown it", fieldName(field))
			case shown:
				walk(messageIn(field))
			}
		}
	}
	for name, method := range serve(t, Config{}).methods() {
		if rules[name].role == access.Reader {
			walk(method.Output())
		}
	}
	for name := range readerFields() {
		if !reached[name] {
			t.Errorf("reader_fields.txt has %s, which no reader can be sent", name)
		}
	}
}
