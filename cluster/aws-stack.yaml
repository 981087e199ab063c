AWSTemplateFormatVersion: "2010-09-09"
Description: What kpa-ray's cluster.yaml needs in an account, made once

Parameters:
  SshFrom:
    Type: String
    Description: The addresses that may use SSH, such as 203.0.113.7/32
    AllowedPattern: '[0-9.]+/(1[6-9]|2[0-9]|3[0-2])'
  Image:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Description: Amazon Linux 2023 with NVIDIA's driver
    Default: /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-amazon-linux-2023/latest/ami-id

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain

  Nodes:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: kpa-ray nodes, in the default VPC
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: {Ref: SshFrom}}
  AmongNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {"Fn::GetAtt": [Nodes, GroupId]}
      SourceSecurityGroupId: {"Fn::GetAtt": [Nodes, GroupId]}
      IpProtocol: "-1"

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]

  UseTheBucket:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [{Ref: HeadRole}, {Ref: WorkerRole}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["s3:ListBucket", "s3:GetBucketLocation", "s3:GetObject", "s3:PutObject",
                     "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: [{"Fn::Sub": "arn:aws:s3:::${Bucket}"}, {"Fn::Sub": "arn:aws:s3:::${Bucket}/*"}]
  RunWorkers:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [{Ref: HeadRole}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: ["ec2:Describe*", "ec2:RunInstances", "ec2:CreateTags"], Resource: "*"}
          - Effect: Allow
            Action: "ec2:TerminateInstances"
            Resource: "*"
            Condition: {StringLike: {"ec2:ResourceTag/ray-cluster-name": "*"}}
          - {Effect: Allow, Action: "iam:PassRole", Resource: {"Fn::GetAtt": [WorkerRole, Arn]}}

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: kpa-ray-head, Roles: [{Ref: HeadRole}]}
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: kpa-ray-worker, Roles: [{Ref: WorkerRole}]}

Outputs:
  Image: {Value: {Ref: Image}}
  SecurityGroup: {Value: {"Fn::GetAtt": [Nodes, GroupId]}}
  Bucket: {Value: {Ref: Bucket}}
