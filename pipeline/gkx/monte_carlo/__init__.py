"""The simulation study of the paper's Appendix A: Tables A.1 to A.4."""
