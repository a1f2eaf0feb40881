package remote

import (
	"context"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider/control/access"
)

// RegisterControl offers access control on a server. It authenticates nobody.
func RegisterControl(server grpc.ServiceRegistrar, c access.Control) {
	pb.RegisterControlServiceServer(server, controlService{control: c})
}

type controlService struct {
	pb.UnimplementedControlServiceServer
	control access.Control
}

func (s controlService) NewToken(ctx context.Context, request *pb.TokenRequest) (*pb.IssuedTokenReply, error) {
	return rpc.Serve[pb.IssuedTokenReply](ctx, request, s.control.NewToken), nil
}

func (s controlService) Tokens(ctx context.Context, request *pb.Empty) (*pb.TokensReply, error) {
	return rpc.Serve[pb.TokensReply](ctx, request, rpc.NoArgument(s.control.Tokens)), nil
}

func (s controlService) RevokeToken(ctx context.Context, request *pb.RevokeTokenRequest) (*pb.EmptyReply, error) {
	return rpc.Serve[pb.EmptyReply](ctx, request, rpc.NoResult(s.control.RevokeToken)), nil
}

func (s controlService) IssueCredentials(ctx context.Context, request *pb.CredentialsRequest) (*pb.SignedCertificateReply, error) {
	return rpc.Serve[pb.SignedCertificateReply](ctx, request, s.control.IssueCredentials), nil
}

func (s controlService) Credentials(ctx context.Context, request *pb.Empty) (*pb.CredentialsReply, error) {
	return rpc.Serve[pb.CredentialsReply](ctx, request, rpc.NoArgument(s.control.Credentials)), nil
}

func (s controlService) RevokeCredentials(ctx context.Context, request *pb.RevokeCredentialsRequest) (*pb.EmptyReply, error) {
	return rpc.Serve[pb.EmptyReply](ctx, request, rpc.NoResult(s.control.RevokeCredentials)), nil
}

func (s controlService) RenewCredentials(ctx context.Context, request *pb.RenewalRequest) (*pb.SignedCertificateReply, error) {
	return rpc.Serve[pb.SignedCertificateReply](ctx, request, s.control.RenewCredentials), nil
}

func (s controlService) IssuedBy(ctx context.Context, request *pb.RevokeCredentialsRequest) (*pb.HoldersReply, error) {
	return rpc.Serve[pb.HoldersReply](ctx, request, s.control.IssuedBy), nil
}

func (s controlService) RevokeWithIssued(ctx context.Context, request *pb.RevokeCredentialsRequest) (*pb.HoldersReply, error) {
	return rpc.Serve[pb.HoldersReply](ctx, request, s.control.RevokeWithIssued), nil
}

func (s controlService) Authority(ctx context.Context, request *pb.Empty) (*pb.AuthorityReply, error) {
	return rpc.Serve[pb.AuthorityReply](ctx, request, rpc.NoArgument(s.control.Authority)), nil
}

func (s controlService) RotateAuthority(ctx context.Context, request *pb.RotateRequest) (*pb.AuthorityReply, error) {
	return rpc.Serve[pb.AuthorityReply](ctx, request, s.control.RotateAuthority), nil
}

func (s controlService) RetireAuthority(ctx context.Context, request *pb.Empty) (*pb.AuthorityReply, error) {
	return rpc.Serve[pb.AuthorityReply](ctx, request, rpc.NoArgument(s.control.RetireAuthority)), nil
}

func (s controlService) Log(ctx context.Context, request *pb.LogRequest) (*pb.LogReply, error) {
	return rpc.Serve[pb.LogReply](ctx, request, s.control.Log), nil
}

type controlClient struct{ stub pb.ControlServiceClient }

func newControlClient(conn grpc.ClientConnInterface) access.Control {
	return controlClient{pb.NewControlServiceClient(rpc.NewConn(conn))}
}

func (c controlClient) NewToken(ctx context.Context, request access.TokenRequest) (*access.IssuedToken, error) {
	return rpc.Call[*access.IssuedToken](ctx, c.stub.NewToken, request)
}

func (c controlClient) Tokens(ctx context.Context) ([]access.Token, error) {
	return rpc.Call[[]access.Token](ctx, c.stub.Tokens, struct{}{})
}

func (c controlClient) RevokeToken(ctx context.Context, id string) error {
	_, err := rpc.Call[struct{}](ctx, c.stub.RevokeToken, id)
	return err
}

func (c controlClient) IssueCredentials(ctx context.Context, request access.CredentialsRequest) (*access.SignedCertificate, error) {
	return rpc.Call[*access.SignedCertificate](ctx, c.stub.IssueCredentials, request)
}

func (c controlClient) Credentials(ctx context.Context) ([]access.Credentials, error) {
	return rpc.Call[[]access.Credentials](ctx, c.stub.Credentials, struct{}{})
}

func (c controlClient) RevokeCredentials(ctx context.Context, name string) error {
	_, err := rpc.Call[struct{}](ctx, c.stub.RevokeCredentials, name)
	return err
}

func (c controlClient) RenewCredentials(ctx context.Context, request access.RenewalRequest) (*access.SignedCertificate, error) {
	return rpc.Call[*access.SignedCertificate](ctx, c.stub.RenewCredentials, request)
}

func (c controlClient) IssuedBy(ctx context.Context, name string) (*access.Holders, error) {
	return rpc.Call[*access.Holders](ctx, c.stub.IssuedBy, name)
}

func (c controlClient) RevokeWithIssued(ctx context.Context, name string) (*access.Holders, error) {
	return rpc.Call[*access.Holders](ctx, c.stub.RevokeWithIssued, name)
}

func (c controlClient) Authority(ctx context.Context) (*access.Authority, error) {
	return rpc.Call[*access.Authority](ctx, c.stub.Authority, struct{}{})
}

func (c controlClient) RotateAuthority(ctx context.Context, request access.RotateRequest) (*access.Authority, error) {
	return rpc.Call[*access.Authority](ctx, c.stub.RotateAuthority, request)
}

func (c controlClient) RetireAuthority(ctx context.Context) (*access.Authority, error) {
	return rpc.Call[*access.Authority](ctx, c.stub.RetireAuthority, struct{}{})
}

func (c controlClient) Log(ctx context.Context, limit int) ([]access.Entry, error) {
	return rpc.Call[[]access.Entry](ctx, c.stub.Log, limit)
}
