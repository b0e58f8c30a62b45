#error "this file is for the 950 alone"
