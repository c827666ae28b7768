foreach name : ['bare_tracer', 'blocks', 'call_loop', 'hand_over', 'hardy_client', 'many', 'paced_client']
  executable(name, name + '.c', c_args: '-D_GNU_SOURCE')
endforeach
shared_library('fork_timer', 'fork_timer.c', c_args: '-D_GNU_SOURCE')
