package server

import (
	"cmp"
	"fmt"
	"path"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

// rule says who may make a call.
type rule struct {
	role access.Role // the weakest that may
	// model reads, from a request, the model that it is about. It is nil if the call is about no one model.
	model func(request any) string
}

func about[Request any](role access.Role, model func(Request) string) rule {
	return rule{role, func(request any) string { return cmp.Or(model(request.(Request)), provider.DefaultModel) }}
}

// rules has a rule for each method. A method with none is refused to everyone.
//
// A reader's calls change nothing, and their replies pass through redact. What a call may do to machines, and say of other
// models, is not known from its request: the state's transactions see to that, in provider/internal/state/grant.go.
var rules = map[string]rule{
	pb.ProviderService_CheckFeatures_FullMethodName: {role: access.Reader},
	pb.ProviderService_Configure_FullMethodName:     {role: access.Reader}, // of the caller's own connection
	pb.ProviderService_Machines_FullMethodName:      {role: access.Reader},
	pb.ProviderService_Sources_FullMethodName:       {role: access.Reader},
	pb.ProviderService_Models_FullMethodName:        {role: access.Reader},
	pb.ProviderService_WhatIf_FullMethodName:        {role: access.Reader},
	pb.ProviderService_Waves_FullMethodName:         {role: access.Reader},
	pb.ProviderService_Capacity_FullMethodName:      {role: access.Reader},
	pb.ControlService_Log_FullMethodName:            {role: access.Reader},
	pb.ProviderService_Status_FullMethodName:        about(access.Reader, (*pb.StatusRequest).GetModel),
	pb.ProviderService_Growth_FullMethodName:        about(access.Reader, (*pb.GrowthRequest).GetModel),

	// This changes only the caller's own credentials.
	pb.ControlService_RenewCredentials_FullMethodName: {role: access.Reader},

	// These change nothing, but a plan's changes would tell a reader whether it had guessed an option.
	pb.ProviderService_Needs_FullMethodName: about(access.Operator, (*pb.Request).GetModel),
	pb.ProviderService_Plan_FullMethodName:  about(access.Operator, (*pb.Request).GetModel),
	pb.ProviderService_Diff_FullMethodName:  about(access.Operator, (*pb.Request).GetModel),

	// These are mostly what a reader is not shown.
	pb.ProviderService_Runbook_FullMethodName:  about(access.Operator, (*pb.RunbookQuery).GetModel),
	pb.ProviderService_Profiles_FullMethodName: {role: access.Operator},

	pb.ProviderService_Reserve_FullMethodName:        about(access.Operator, (*pb.Request).GetModel),
	pb.ProviderService_Commit_FullMethodName:         about(access.Operator, committedModel),
	pb.ProviderService_Apply_FullMethodName:          about(access.Operator, appliedModel),
	pb.ProviderService_AddHosts_FullMethodName:       about(access.Operator, (*pb.HostRequest).GetModel),
	pb.ProviderService_Release_FullMethodName:        about(access.Operator, (*pb.ReleaseRequest).GetModel),
	pb.ProviderService_Replace_FullMethodName:        about(access.Operator, (*pb.ReplaceRequest).GetModel),
	pb.ProviderService_Rebalance_FullMethodName:      about(access.Operator, rebalancedModel),
	pb.ProviderService_Import_FullMethodName:         about(access.Operator, (*pb.ImportRequest).GetModel),
	pb.ProviderService_HandOver_FullMethodName:       about(access.Operator, (*pb.HandOverRequest).GetModel),
	pb.ProviderService_LockSteps_FullMethodName:      about(access.Operator, (*pb.LockStepsInput).GetRequest),
	pb.ProviderService_RecordSteps_FullMethodName:    about(access.Operator, (*pb.StepUpdate).GetModel),
	pb.ProviderService_Drain_FullMethodName:          {role: access.Operator},
	pb.ProviderService_EditMachines_FullMethodName:   {role: access.Operator}, // the engine lets it only cordon and free
	pb.ProviderService_RefreshSources_FullMethodName: {role: access.Operator}, // it stores the sources' word, none of the caller's

	pb.ProviderService_AddMachines_FullMethodName:      {role: access.Admin},
	pb.ProviderService_RemoveMachines_FullMethodName:   {role: access.Admin},
	pb.ProviderService_AddProfile_FullMethodName:       {role: access.Admin},
	pb.ProviderService_RemoveProfiles_FullMethodName:   {role: access.Admin},
	pb.ProviderService_AddSource_FullMethodName:        {role: access.Admin},
	pb.ProviderService_RemoveSource_FullMethodName:     {role: access.Admin},
	pb.ControlService_NewToken_FullMethodName:          {role: access.Admin},
	pb.ControlService_Tokens_FullMethodName:            {role: access.Admin},
	pb.ControlService_RevokeToken_FullMethodName:       {role: access.Admin},
	pb.ControlService_IssueCredentials_FullMethodName:  {role: access.Admin},
	pb.ControlService_Credentials_FullMethodName:       {role: access.Admin},
	pb.ControlService_RevokeCredentials_FullMethodName: {role: access.Admin},
	pb.ControlService_IssuedBy_FullMethodName:          {role: access.Admin},
	pb.ControlService_RevokeWithIssued_FullMethodName:  {role: access.Admin},
	pb.ControlService_Authority_FullMethodName:         {role: access.Admin},
	pb.ControlService_RotateAuthority_FullMethodName:   {role: access.Admin},
	pb.ControlService_RetireAuthority_FullMethodName:   {role: access.Admin},
}

func committedModel(request *pb.CommitRequest) string { return request.GetPlan().GetModel().GetName() }

func rebalancedModel(input *pb.RebalanceInput) string { return input.GetRequest().GetModel() }

func appliedModel(input *pb.ApplyInput) string {
	if plan := input.GetRequest().GetPlan(); plan != nil {
		return plan.GetModel().GetName()
	}
	return input.GetRequest().GetRequest().GetModel()
}

// checkRole refuses a method that a grant's role may not call.
func checkRole(grant access.Grant, method string) error {
	rule, listed := rules[method]
	if !listed {
		return fmt.Errorf("no role may make the call %s", path.Base(method))
	}
	return grant.Need(rule.role, "the call "+path.Base(method))
}

// checkModel refuses a request that is about a model which a grant lacks.
func checkModel(grant access.Grant, method string, request any) error {
	if model := rules[method].model; model != nil {
		return grant.NeedModel(model(request))
	}
	return nil
}
