"""The ground controller: a pure core, and the Ryu glue that puts its plans in switches."""
