"""The latent structure: how the densities of the answers, segment by segment, become memberships."""
